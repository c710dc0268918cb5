// The static site. All its state is in the address, with the app's own names: #lesson=replay&step=1&guess=0&at=30.
import { Player } from "./player.js";
import { paint } from "./sheet.js";

const element = (id) => document.getElementById(id);
const made = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  return node.append(...children), node;
};
const readLink = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1) || location.search));
const linkTo = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value != null))}`;
const placeOf = (step) => (step ? { lesson: step.lesson, step: step.step } : { view: "race" });
const film = new Player(element("film"));
let drawing;

function change(state, play = false) {
  history.replaceState(null, "", linkTo(state));
  return showPage(play);
}

async function showPage(play = false) {
  const turn = (drawing = {}), state = readLink();
  const own = contents.steps.filter((step) => step.lesson === state.lesson);
  const step = own.find((one) => one.step === Number(state.step)) ?? own[0];
  document.body.ariaBusy = true;
  try {
    const page = await unpack(step?.page ?? contents.race);
    const guess = page.choices?.[state.guess] === undefined || !/^\d+$/.test(state.guess) ? null : Number(state.guess);
    const revealed = guess !== null || !page.choices?.length;
    const variant = page.variants?.find(({ picks, pickers }) =>
      pickers.every((picker) => picks[picker.key] === pickOf(picker, revealed ? state : {})),
    );
    const reel = variant?.film && (await unpack(revealed ? variant.film : page.hidden));
    if (turn !== drawing) return;
    showWay(step, own);
    showWords(page, variant, state, guess, step);
    showPickers(variant?.pickers ?? [], revealed ? state : {}, revealed);
    const explain = () => paint(element("answer"), guess === null ? [] : (variant?.answers[guess] ?? []));
    const plays = Boolean(reel && variant.player.last) && (play || (!step && !state.at && variant === page.variants[0]));
    plays ? paint(element("answer"), []) : explain();
    document.body.className = step ? (reel ? "lesson" : "words") : "race";
    element("film").hidden = !reel;
    reel ? showFilm(reel, page, variant, state, revealed, plays, explain) : (film.turn = null);
  } catch (error) {
    if (!(error instanceof Event)) throw error;
    showTrouble("Part of this site did not load. It needs the folder ccl-site beside it: unzip all of it, or reload.");
  }
  document.body.ariaBusy = false;
}

const pickOf = ({ key, options, ...picker }, state) => options.find(([text]) => text === state[key])?.[0] ?? picker.default;
const showTrouble = (text) => Object.assign(element("trouble"), { textContent: text ?? "", hidden: !text });

function showWay(step, own) {
  const place = contents.steps.indexOf(step), lessons = element("lessons");
  lessons.value = linkTo(placeOf(own[0]));
  const link = (target, text, more) => made("a", { href: linkTo(placeOf(target)), ...more }, text);
  element("steps").replaceChildren(
    ...own.map((one) => link(one, one.step, { ariaCurrent: one === step ? "step" : null })),
    ...(step ? [link(contents.steps[place - 1], "← Back", { id: "back" })] : []),
    ...(contents.steps[place + 1] ? [link(contents.steps[place + 1], step ? "Next →" : "Take the course →", { id: "next" })] : []),
  );
}

function showWords(page, variant, state, guess, step) {
  document.title = `${page.title} · CCL Lab`;
  element("title").textContent = page.title;
  element("prose").innerHTML = page.prose;
  element("question").textContent = variant?.question ?? "";
  element("said").textContent = guess !== null && variant.asked ? `You said: ${page.choices[guess]}.` : "";
  const choice = (text, option) => made("button", { onclick: () => change({ ...placeOf(step), guess: option }, true) }, text);
  element("guesses").replaceChildren(...(guess === null ? (page.choices ?? []).map(choice) : []));
  showTrouble(page.mistake);
}

// The controls stay in place from one drawing to the next, so that a finger keeps hold of a slider.
function showPickers(pickers, state, enabled) {
  const row = element("pickers");
  pickers.forEach((picker, place) => {
    const { key, title, options, slider } = picker, identity = JSON.stringify(picker);
    const pick = (text) => change({ ...readLink(), [key]: text });
    if (row.children[place]?.identity !== identity) {
      const oninput = ({ target }) => pick(options[target.value][0]);
      const controls = slider
        ? [made("input", { type: "range", min: 0, max: options.length - 1, ariaLabel: title, oninput }), made("output")]
        : options.map(([text, name]) => made("button", { value: text, onclick: () => pick(text) }, name));
      const group = made("fieldset", { identity, ariaLabel: title }, made("span", {}, title), ...controls);
      row.children[place] ? row.children[place].replaceWith(group) : row.append(group);
    }
    const group = row.children[place], chosen = options.findIndex(([text]) => text === pickOf(picker, state));
    group.disabled = !enabled;
    group.querySelectorAll("button").forEach((button, at) => (button.ariaPressed = at === chosen));
    if (slider) [group.children[1].value, group.children[2].value] = [chosen, options[chosen][1]];
  });
  while (row.children.length > pickers.length) row.lastChild.remove();
}

function showFilm(reel, page, { player }, state, revealed, plays, explain) {
  const parts = (kept) =>
    kept.map((one) => (one.columns ? { ...one, columns: one.columns.map(parts) } : reel.slots[one[0]][one[1]]));
  const load = (frame) => ({ parts: parts(reel.frames[frame]) });
  const paused = /^\d+$/.test(state.at) && state.at < player.last ? Number(state.at) : player.last;
  const frame = plays || !revealed ? (page.teaser ?? page.start) : paused;
  const report = ({ frame, playing }) => {
    history.replaceState(null, "", linkTo({ ...readLink(), at: playing || frame === player.last ? null : frame }));
    if (frame === player.last) explain();
  };
  element("film").classList.toggle("still", !player.last);
  const cue = { ...player, cue: {}, frame, playing: plays, locked: !revealed };
  film.update({ feed: reel, picture: load(frame), load, player: cue }, null, report);
}

const firstSteps = contents.steps.filter((step) => step.step === 1);
element("lessons").append(
  ...[null, ...firstSteps].map((step) => made("option", { value: linkTo(placeOf(step)) }, step?.title ?? "The race")),
);
element("lessons").onchange = ({ target }) => (location.hash = target.value);
addEventListener("hashchange", () => (scrollTo(0, 0), showPage()));
showPage();
