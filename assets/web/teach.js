// The Teach page. The server holds all of its state: see app/teach/routes.py. Users' text is only ever set as text.
import { sleep } from "./sheet.js";
import { Stage, canvas, padded } from "./stage.js";

const FRAME_SECONDS = 0.1; // while a button is held
const VARIANTS = 10; // that one press makes of a drawing
const MOST_BARS = 8;
const UNREACHABLE = "The server cannot be reached. This page keeps trying.";

const file = (name) => new URL(name, import.meta.url);
const [markup] = await Promise.all([
  fetch(file("teach.html")).then((response) => response.text()),
  new Promise((onload) => document.head.append(make("link", { rel: "stylesheet", href: file("teach.css"), onload }))),
]);

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function styled(node, variables) {
  for (const [name, value] of Object.entries(variables)) node.style.setProperty(`--${name}`, value);
  return node;
}

// A node is filled again only when its content changes, since a button that is replaced under a finger loses the tap.
function fill(node, content, children) {
  const text = JSON.stringify(content);
  if (node.filled !== text) node.replaceChildren(...children());
  node.filled = text;
}

function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// One frame of a strip, which is given as an address or the promise of one.
function sprite(tag, strip, place, properties = {}) {
  const node = styled(make(tag, { ...properties, className: `sprite ${properties.className ?? ""}` }), { place });
  Promise.resolve(strip).then((address) => address && (node.style.backgroundImage = `url(${address})`));
  return node;
}

function asJpeg(frames) {
  const side = frames[0].width, strip = canvas(side, side * frames.length);
  frames.forEach((frame, place) => strip.getContext("2d").drawImage(frame, 0, side * place));
  // Not toBlob, which waits until the browser is idle.
  return Uint8Array.from(atob(strip.toDataURL("image/jpeg", 0.92).split(",")[1]), (letter) => letter.charCodeAt(0));
}

// What was dropped may be a folder.
async function filesIn(entry, dropped) {
  if (!entry?.isDirectory) return [dropped ?? (await new Promise((found) => entry.file(found)))];
  const reader = entry.createReader(), inside = [];
  for (let some; (some = await new Promise((found) => reader.readEntries(found))).length; ) inside.push(...some);
  return (await Promise.all(inside.filter(({ name }) => !name.startsWith(".")).map((one) => filesIn(one)))).flat();
}

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const framesIn = (thing) => thing.takes.reduce((sum, take) => sum + take.frames, 0);

export class Teach {
  queue = Promise.resolve();
  cards = new Map(); // by the thing's id
  strips = new Map(); // addresses of pictures, by their request
  turns = new Map(); // which of a known thing's pictures is shown next

  constructor(node, settings) {
    Object.assign(this, settings);
    node.replaceChildren((this.root = make("div", { className: "teach", innerHTML: markup })));
    const part = (this.part = Object.fromEntries([...node.querySelectorAll("[data-part]")].map((one) => [one.dataset.part, one])));
    this.panels = ["left", "right"].map((side) => {
      const [answer, details] = part.learner.content.cloneNode(true).children;
      for (const section of [answer, details]) section.classList.add(side);
      part.learner.before(answer, details);
      return { answer, details };
    });
    const choosePicture = () => this.chooseFiles((files) => this.showFile(files[0]));
    this.stage = new Stage(part.stage, this.limits.side, { changed: () => this.draw(), choosePicture });
    this.wire(part);
    this.stage.begin();
    this.keepUp();
    this.keepAnswering();
  }

  wire(part) {
    part.trouble.onclick = () => this.complain("");
    part.more.onclick = () => this.act("add_thing");
    part.stop.onclick = () => this.act("stop");
    part.undo.onclick = () => this.act("undo");
    part.learn.onclick = () => this.learn();
    part.example.onclick = async () => (await this.act("load_example")) && this.stage.use("pictures", true);
    part.restart.onclick = () => part.restarting.showModal();
    part.restarting.onsubmit = async ({ submitter }) => {
      if (await this.act("start_over", { keep_runs: submitter.value })) this.stage.show(null);
    };
    part.settings.onclick = () => this.chooseLearners();
    part.choosing.onsubmit = async ({ target }) => {
      const chosen = await this.act("choose", Object.fromEntries(new FormData(target)));
      if (chosen && this.isBehind && !this.state.training) this.learn();
    };
    for (const button of this.root.querySelectorAll("[data-closes]")) button.onclick = () => button.closest("dialog").close();
    this.root.ondragover = (event) => event.preventDefault();
    this.root.ondrop = async (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      const card = event.target.closest(".thing"), items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
      const files = (await Promise.all(items.map((item) => filesIn(item.webkitGetAsEntry(), item.getAsFile())))).flat();
      if (card) this.collectFiles(card, files);
      else if (files.length) this.showFile(files[0]);
    };
  }

  // The server

  async ask(what, query = {}, body = null) {
    const request = { method: "POST", headers: { "CCL-Visitor": this.token }, body, signal: AbortSignal.timeout(60000) };
    const response = await fetch(file(`../teach/${what}?${new URLSearchParams(query)}`), request).catch(() => null);
    if (response?.ok) return response;
    const refusal = (await response?.json().catch(() => null))?.refusal;
    throw new Error(refusal ?? (response?.status === 413 ? "The server takes fewer pictures at once." : UNREACHABLE));
  }

  // Actions reach the server in the order in which they were done. Gives whether this one was carried out.
  act(what, query, body, meanwhile = () => {}) {
    return (this.queue = this.queue.then(async () => {
      let done = false;
      try {
        this.state = await (await this.ask(what, query, body)).json();
        if (what !== "state" || this.part.trouble.textContent === UNREACHABLE) this.complain("");
        [done, this.isStale] = [true, false];
      } catch (error) {
        this.complain(error.message);
        this.isStale = what !== "state" || error.message === UNREACHABLE;
        this.goesOn &&= what === "state";
      }
      meanwhile(done);
      this.draw();
      return done;
    }));
  }

  complain(text) {
    Object.assign(this.part.trouble, { textContent: text, hidden: !text });
  }

  strip(what, query) {
    const key = JSON.stringify([what, query]);
    const fetched = async () => URL.createObjectURL(await (await this.ask(what, query)).blob());
    if (!this.strips.has(key)) this.strips.set(key, fetched().catch(() => void this.strips.delete(key)));
    return this.strips.get(key);
  }

  // Until the user leaves the page: follow a round that is being learned, and what another tab has done.
  async keepUp() {
    const returned = () => (this.isStale = true);
    addEventListener("focus", returned);
    for (this.isStale = true; this.root.isConnected; await sleep(this.seconds.poll)) {
      if (!this.isStale && !this.state?.training) continue;
      const learned = this.state?.learned;
      if (!(await this.act("state"))) await sleep(1);
      else if (this.state.learned > learned && !this.state.training && this.isBehind && this.goesOn) this.learn();
    }
    removeEventListener("focus", returned);
    this.stage.stopCamera();
    for (const strip of this.strips.values()) strip.then(URL.revokeObjectURL);
  }

  async keepAnswering() {
    for (let answered; this.root.isConnected; ) {
      const rest = sleep(this.seconds.answer), { stage, state } = this;
      const question = () => JSON.stringify([stage.version, this.state?.learners.map((one) => one.run)]);
      const asked = question(), truth = stage.source === "pictures" ? stage.still?.name : undefined;
      if (state && stage.ready && !document.hidden && (stage.source === "camera" || asked !== answered)) {
        try {
          const response = await this.ask("answer", { learned: state.learned }, asJpeg([stage.frame()]));
          this.answer = { ...(await response.json()), truth };
          this.isStale ||= this.answer.runs.join() !== state.learners.flatMap((one) => one.run ?? []).join();
          answered = asked;
        } catch {
          [this.answer, this.isStale] = [null, true];
          await sleep(1);
        }
        this.drawAnswers();
      }
      await rest;
    }
  }

  // What the user does

  get isBehind() {
    return this.state.learned < this.state.rounds.length;
  }

  async learn() {
    if (this.isStarting) return;
    for (const card of this.cards.values()) card.sendName();
    this.isStarting = this.goesOn = true; // through all rounds, if new learners have to catch up
    this.draw();
    const learned = this.state.learned;
    const started = await this.act("learn", {}, null, () => (this.isStarting = false));
    if (started && this.state.learned > learned && !this.state.training && this.isBehind) this.learn();
  }

  async chooseLearners() {
    const fields = this.part.choosing.firstElementChild.elements;
    try {
      const { methods, backbones } = await (await this.ask("choices")).json(), { chosen } = this.state;
      const offer = (field, titles, picked) =>
        field.replaceChildren(...Object.entries(titles).map(([value, text]) => make("option", { value, text, selected: value === picked })));
      offer(fields.first, methods, chosen.methods[0]);
      offer(fields.second, methods, chosen.methods[1]);
      offer(fields.backbone, backbones, chosen.backbone);
      Object.assign(fields.buffer_size, { value: chosen.buffer_size, max: this.limits.buffer });
      this.part.choosing.showModal();
    } catch (error) {
      this.complain(error.message);
    }
  }

  chooseFiles(use) {
    const input = this.part.files;
    Object.assign(input, { value: "", onchange: () => input.files.length && use([...input.files]) }).click();
  }

  async showFile(one) {
    try {
      this.stage.show(await createImageBitmap(one));
    } catch {
      this.complain(`This browser cannot read ${one.name} as a picture.`);
    }
  }

  async showKnown(name, strip) {
    const address = await strip;
    if (!address) return this.complain(`The pictures of ${name} have been deleted.`);
    const image = make("img", { src: address }), turn = this.turns.get(name) ?? 0;
    await image.decode();
    this.turns.set(name, turn + 1);
    this.stage.show(await createImageBitmap(image, 0, (turn * image.width) % image.height, image.width, image.width), name);
  }

  roomIn(card) {
    return this.limits.frames - framesIn(card.thing) - card.fresh.size;
  }

  // Frames are shown as they are taken, and sent as one take.
  add(card, take, frame) {
    take.push(frame);
    card.fresh.add(frame);
    this.drawThing(card);
  }

  send(card, take) {
    const forget = () => take.forEach((frame) => card.fresh.delete(frame));
    return take.length && this.act("collect", { thing: card.thing.id }, asJpeg(take), forget);
  }

  async collectFiles(card, files) {
    const take = [], unreadable = [];
    let spare = 0;
    for (const one of files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))) {
      const picture = this.roomIn(card) > 0 ? await createImageBitmap(one).catch(() => void unreadable.push(one.name)) : void spare++;
      if (picture) this.add(card, take, padded(picture, this.limits.side));
      picture?.close();
    }
    if (take.length && !(await this.send(card, take))) return;
    const others = unreadable.length > 3 ? ` and ${unreadable.length - 3} more` : "";
    const unread = unreadable.length ? `This browser cannot read ${unreadable.slice(0, 3).join(", ")}${others} as a picture. ` : "";
    this.complain(unread + (spare ? `${this.full} ${counted(spare, "file")} did not fit.` : ""));
  }

  get full() {
    return `A thing has at most ${this.limits.frames} pictures in a round.`;
  }

  hold(card) {
    const { stage } = this, take = [];
    if (card.release || stage.source === "pictures") return;
    if (!stage.ready) return this.complain(stage.source === "draw" ? "Draw the thing first." : "Turn on the camera first, or draw.");
    if (this.roomIn(card) <= 0) return this.complain(this.full);
    const collect = () => stage.ready && this.roomIn(card) > 0 && this.add(card, take, stage.frame(true));
    const timer = setInterval(collect, 1000 * FRAME_SECONDS);
    card.release = () => {
      clearInterval(timer);
      card.release = null;
      if (stage.source === "draw") {
        while (take.length < VARIANTS && collect() !== false);
        stage.clear();
      }
      this.send(card, take);
      this.drawThing(card);
    };
    collect();
  }

  newCard() {
    const card = Object.assign(this.part.thing.content.firstElementChild.cloneNode(true), { fresh: new Set(), unsent: 0 });
    const [name, , remove, button] = card.children, isPress = (event) => [" ", "Enter"].includes(event.key);
    card.sendName = () => {
      if (!card.typing) return;
      card.typing = clearTimeout(card.typing);
      card.unsent++;
      this.act("rename", { thing: card.thing.id, name: name.value }, null, (done) => {
        card.unsent--;
        if (!done && this.part.trouble.textContent === UNREACHABLE) name.oninput();
      });
    };
    name.maxLength = this.limits.name;
    name.oninput = () => (clearTimeout(card.typing), (card.typing = setTimeout(card.sendName, 400)));
    name.onchange = card.sendName;
    name.onkeydown = (event) => event.key === "Enter" && name.blur();
    remove.onclick = () => this.act("remove_thing", { thing: card.thing.id });
    button.onpointerdown = (event) => {
      if (event.button) return;
      button.setPointerCapture(event.pointerId);
      this.hold(card);
    };
    button.onkeydown = (event) => isPress(event) && !event.repeat && this.hold(card);
    button.onpointerup = button.onpointercancel = button.onkeyup = button.onblur = () => card.release?.();
    button.onclick = () => this.stage.source === "pictures" && this.chooseFiles((files) => this.collectFiles(card, files));
    button.oncontextmenu = (event) => event.preventDefault(); // a long touch
    return card;
  }

  // Drawing

  draw() {
    const { state, part } = this;
    if (!state) return;
    const isEmpty = !state.rounds.length && !state.things.some(framesIn), isBusy = Boolean(state.training || this.isStarting);
    styled(this.root, { round: state.colours.at(-1) });
    write(part.hint, this.hint());
    part.example.hidden = !isEmpty;
    part.restart.hidden = isEmpty;
    part.undo.hidden = !state.rounds.length;
    part.undo.disabled = part.restart.disabled = part.settings.disabled = part.learn.disabled = isBusy;
    part.open.hidden = !state.learned;
    part.open.href = file(`../../train?${new URLSearchParams({ run: state.learners.map((one) => one.run), view: "heatmap" })}`);
    part.more.hidden = state.things.length >= this.limits.things;
    part.stop.hidden = !state.training;
    const place = state.training?.place;
    write(part.learn, place ? `Place ${place} in line` : isBusy ? "Learning…" : this.isBehind ? `Learn round ${state.learned + 1}` : "Learn");
    styled(part.learn, { done: `${isBusy ? 100 * (state.training?.done ?? 0) : 100}%` });

    const cards = state.things.map((thing) => Object.assign(this.cards.get(thing.id) ?? this.newCard(), { thing }));
    this.cards = new Map(cards.map((card) => [card.thing.id, card]));
    fill(part.things, [...this.cards.keys()], () => cards);
    cards.forEach((card) => this.drawThing(card));
    this.drawKnown();
    state.learners.forEach((learner, place) => this.drawLearner(learner, this.panels[place]));
    this.drawAnswers();
  }

  hint() {
    const { learned, rounds, things, training, problem } = this.state, first = rounds[0]?.names[0];
    if (problem) return problem;
    if (training) return `Round ${learned + 1}: both learners study ${rounds[learned]?.names.join(" and ") ?? "it"}.`;
    if (this.isBehind) return `Round ${learned + 1} is not learned yet.`;
    const isReady = things.length && things.every((thing) => framesIn(thing) >= this.limits.least);
    if (learned > 1) return `Show ${first} again. Who still knows it?`;
    if (isReady) return learned ? "Try them out. Then press Learn for the next round." : "Now press Learn.";
    if (learned) return "Try them out. Then teach them two more things.";
    return {
      camera: "Name two things. Show each to the camera, and hold its button.",
      draw: "Name two things. Draw each a few times, and add every drawing.",
      pictures: "Name two things, and drop some pictures on each.",
    }[this.stage.source];
  }

  drawThing(card) {
    const { thing, fresh } = card, [name, count, , button, frames] = card.children, total = framesIn(thing);
    if (document.activeElement !== name && !card.typing && !card.unsent) name.value = thing.name;
    name.placeholder = thing.placeholder;
    write(count, total + fresh.size ? `${total + fresh.size}` : "");
    write(button, { camera: "Hold to collect", draw: "Add drawing", pictures: "Add pictures" }[this.stage.source]);
    button.classList.toggle("held", Boolean(card.release));
    fill(frames, [thing.takes, fresh.size], () => {
      const stored = thing.takes.flatMap((take) => Array.from({ length: take.frames }, (_, frame) => [take.id, frame]));
      const buttons = stored.map(([take, frame], place) => {
        const isTested = place >= total - thing.tested;
        const title = `${isTested ? "Kept back for the test. " : ""}Delete this picture`;
        const onclick = () => this.act("remove_frame", { take, frame });
        return sprite("button", this.strip("take", { take }), frame, { title, onclick, className: isTested ? "tested" : "" });
      });
      return [...buttons, ...fresh];
    });
    if (fresh.size) frames.scrollLeft = frames.scrollWidth;
  }

  // Each thing that has been learned, with the first round that had it.
  known() {
    const found = new Map();
    this.state.rounds.slice(0, this.state.learned).forEach(({ dataset, names }, round) =>
      names.forEach((name, thing) => found.has(name) || found.set(name, { dataset, thing, colour: this.state.colours[round] })),
    );
    return found;
  }

  drawKnown() {
    const known = [...this.known()], { stage } = this;
    const stripOf = ({ dataset, thing }) => this.strip("tested", { dataset, thing });
    const hadNone = !this.part.known.children.length;
    fill(this.part.known, known, () =>
      known.map(([name, about]) => {
        const title = `Show ${name} again`, onclick = () => this.showKnown(name, stripOf(about));
        return styled(sprite("button", stripOf(about), 0, { title, onclick }), { task: about.colour });
      }),
    );
    if (hadNone && known.length && stage.source === "pictures" && !stage.still) this.showKnown(known[0][0], stripOf(known[0][1]));
  }

  drawLearner(learner, { answer, details }) {
    const { title, accuracy, kept, buffer_size } = learner, { colours, rounds } = this.state, [, heat, shelf, summary] = details.children;
    write(summary, accuracy ? "" : learner.summary);
    for (const section of [answer, details]) styled(section, { method: learner.colour });
    const scores = accuracy?.at(-1) ?? [null]; // a mean without the deleted rounds would hide what was forgotten
    const mean = !scores.includes(null) ? `${Math.round(scores.reduce((sum, score) => sum + score) / scores.length)}%` : "";
    fill(answer.firstElementChild, [title, mean], () => [
      make("b", {}, title),
      ...(mean ? [make("small", {}, "mean accuracy"), make("span", {}, mean)] : []),
    ]);

    fill(heat, [accuracy, learner.run], () => {
      if (!accuracy) return [];
      const heading = ({ dataset, names }, round) => {
        const covers = names.slice(0, 2).map((_, thing) => sprite("span", this.strip("tested", { dataset, thing }), 0));
        return styled(make("th", { title: names.join(", "), ariaLabel: names.join(", ") }, make("div", {}, ...covers)), { task: colours[round] });
      };
      const cell = (score) => score === null ? make("td") : styled(make("td", { className: score < 50 ? "low" : "high" }, Math.round(score)), { score: `${score}%` });
      const rows = accuracy.map((row, round) => make("tr", {}, styled(make("th", { title: `After round ${round + 1}` }, round + 1), { task: colours[round] }), ...row.map(cell)));
      const head = make("tr", {}, make("td"), ...rounds.slice(0, accuracy.length).map(heading));
      const caption = make("caption", { title: "Scored on the last take of each thing, or on the end of it." }, "% right, after each round");
      return [styled(make("table", {}, caption, make("thead", {}, head), make("tbody", {}, ...rows)), { rounds: accuracy.length })];
    });

    fill(shelf, [title, kept, buffer_size], () => {
      if (!buffer_size) return [make("p", {}, `${title} keeps no pictures.`)];
      const places = Array.from({ length: Math.min(buffer_size, this.limits.shown) }, () => sprite("span", null, 0));
      if (!kept) return [make("p", {}, `${title} may keep ${counted(buffer_size, "picture")}.`), make("div", {}, ...places)];
      const pictures = kept.rounds.map((round, place) => styled(sprite("span", kept.strip, place), { task: colours[round] }));
      const shown = kept.count > pictures.length ? ` Here are ${pictures.length}.` : "";
      return [make("p", {}, `${title} has kept ${counted(kept.count, "picture")}.${shown}`), make("div", {}, ...pictures)];
    });
  }

  drawAnswers() {
    const now = this.stage.ready ? this.answer : null, known = this.known();
    this.part.sobel.style.visibility = now ? "" : "hidden";
    if (now) this.part.sobel.src = now.sobel;
    this.state.learners.forEach(({ classes = [], run }, place) => {
      const shares = now?.runs[place] === run ? now?.probabilities[place] : undefined;
      const output = this.panels[place].answer.lastElementChild, bars = this.panels[place].details.firstElementChild;
      const ranked = [...classes.keys()].sort((a, b) => (shares ? shares[b] - shares[a] : 0));
      const best = shares && classes[ranked[0]];
      write(output, best ?? (run ? "waits for a picture" : "knows nothing yet"));
      output.className = !best ? "idle" : now.truth === undefined ? "" : now.truth === best ? "right" : "wrong";
      styled(output, { task: known.get(best)?.colour ?? "#888", letters: Math.max(best?.length ?? 0, 8) });

      const shown = ranked.slice(0, MOST_BARS).sort((a, b) => a - b), names = shown.map((label) => classes[label]);
      fill(bars, [run, names], () => names.map((name) => styled(make("div", {}, make("span", {}, name), make("b")), { task: known.get(name)?.colour })));
      shown.forEach((label, row) => {
        const percent = `${Math.round(100 * (shares?.[label] ?? 0))}%`;
        write(styled(bars.children[row], { share: percent }).lastChild, shares ? percent : "");
      });
    });
  }
}
