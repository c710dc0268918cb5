// A student's page in a room. It asks once a second for the picture that all phones share: see app/room/showing.py.
import { paint, sleep } from "./sheet.js";

const SECONDS = 1;
const REFUSAL_SECONDS = 6;
const UNREACHABLE = "The room cannot be reached, or has closed. This page keeps trying.";
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const say = (id, text) => Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
const stopped = (text) => (/[.!?]$/.test(text) ? text : `${text}.`);
const form = byId("entry");
const fields = form.elements;

// The secret is all that makes this phone the same player after a reload.
const hex = (byte) => byte.toString(16).padStart(2, "0");
localStorage.cclSeat ??= Array.from(crypto.getRandomValues(new Uint8Array(16)), hex).join("");

let own, picture; // what only this phone knows, and what all do
let fading;

function ask(what, method) {
  const headers = { "CCL-Seat": localStorage.cclSeat };
  return fetch(`${location.pathname}/${what}`, { method, headers, signal: AbortSignal.timeout?.(10000) });
}

// A refusal is about one tap. It goes when the room moves on, and in any case soon.
function refuse(text) {
  say("refusal", text);
  clearTimeout(fading);
  fading = setTimeout(say, 1000 * REFUSAL_SECONDS, "refusal", "");
}

function situation() {
  const { title, question, contest } = picture ?? {};
  const training = contest?.training.includes(own?.seat);
  return JSON.stringify([title, question?.name, question?.closed, contest?.number, contest?.open, training]);
}

async function act(what, settings = {}) {
  try {
    own = await (await ask(`${what}?${new URLSearchParams(settings)}`, "POST")).json();
    refuse(own.refusal);
    draw();
  } catch {
    if (own) refuse("That did not reach the room. Try again.");
  }
}

function draw() {
  if (!own || !picture) return;
  say("title", picture.title || "You are in");
  say("seat", own.seat && `Player ${own.seat}`);
  drawQuestion(picture.question);
  drawContest(picture.contest);
  paint(byId("stage"), picture.parts);
}

function drawQuestion(question) {
  byId("question").hidden = !question;
  if (!question) return;
  const { name, text, options, closed } = question;
  const buttons = byId("options");
  const guess = own.guesses[name];
  say("asked", text);
  say("said", guess === undefined ? closed && "Guessing has closed." : `You said: ${stopped(options[guess])}`);
  buttons.hidden = closed || guess !== undefined;
  if (buttons.question === name) return; // a button that is replaced under a finger loses the tap
  buttons.question = name;
  const button = (textContent, option) =>
    make("button", { textContent, onclick: () => act("guess", { question: name, option }) });
  buttons.replaceChildren(...options.map(button));
}

function drawContest(contest) {
  const tries = contest?.results[own.seat] ?? [];
  byId("tries").hidden = !tries.length;
  byId("tries").replaceChildren(...tries.map((textContent) => make("li", { textContent })));
  form.hidden = !contest?.open || tries.length >= contest.tries;
  if (form.hidden) return;
  const training = contest.training.includes(own.seat);
  byId("enter").textContent = training ? "In training…" : `Train try ${tries.length + 1} of ${contest.tries}`;
  byId("enter").disabled = training || form.sending;
  if (form.number === contest.number) return; // the clock never touches what the student has set
  form.number = contest.number;
  const method = ([value, text, stores]) => make("option", { value, text, stores });
  const factor = (value) => make("option", { value, text: `×${value}`, selected: value === 1 });
  fields.method.replaceChildren(...contest.methods.map(method));
  fields.lr_factor.replaceChildren(...contest.factors.map(factor));
  Object.assign(fields.buffer_size, { max: contest.buffer, value: contest.buffer });
  Object.assign(fields.compute, { max: contest.compute, value: contest.compute });
  form.oninput();
}

form.oninput = () => {
  fields.buffer_size.disabled = !fields.method.selectedOptions[0].stores;
  for (const range of [fields.buffer_size, fields.compute]) {
    range.previousElementSibling.value = range.disabled ? "none" : `${range.value} of ${range.max}`;
  }
};

form.onsubmit = async (event) => {
  event.preventDefault();
  form.sending = byId("enter").disabled = true; // a double tap must not cost two tries
  await act("enter", { buffer_size: 0, ...Object.fromEntries(new FormData(form)) });
  await sleep(SECONDS);
  form.sending = false;
  draw();
};

async function follow() {
  for (; ; await sleep(SECONDS)) {
    if (!own?.seat) await act("seat");
    try {
      const response = await ask("picture", "GET");
      say("trouble", response.ok ? "" : response.status === 404 ? await response.text() : UNREACHABLE);
      if (!response.ok) continue;
      const before = picture && situation();
      picture = await response.json();
      if (before && before !== situation()) refuse("");
    } catch {
      say("trouble", UNREACHABLE);
    }
    draw();
  }
}

follow();
