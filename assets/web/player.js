// Plays, pauses and scrubs a feed's frames. The position belongs to the browser: the server hears of it when the user
// acts or the last frame is reached, and moves it only by sending a new cue. See app/course/player.py.
// With `loop` it starts again after the end, and the server hears of nothing.
import { fetchPicture, paint, sleep } from "./sheet.js";

const REST_SECONDS = 5; // on the last frame of a loop

export class Player {
  constructor(node) {
    node.innerHTML = `<div class="sheet"></div>
      <div class="player"><button type="button"></button><input type="range" min="0" aria-label="Time"></div>`;
    this.stage = node.firstChild;
    this.button = node.querySelector("button");
    this.scrubber = node.querySelector("input");
    this.button.onclick = () => {
      this.go(this.playing ? this.frame : this.frame % this.data.player.last, !this.playing);
      this.tell();
    };
    this.scrubber.oninput = () => this.go(this.scrubber.valueAsNumber, false);
    this.scrubber.onchange = () => this.tell();
  }

  update(data, url, report) {
    const before = this.data;
    const { cue, frame, playing, last, locked } = data.player;
    Object.assign(this, { data, url, report });
    if (before?.feed !== data.feed) this.pictures = new Map();
    this.pictures.set(frame, data.picture);
    this.scrubber.max = last;
    this.button.disabled = this.scrubber.disabled = locked;
    if (before?.player.cue !== cue) return this.go(frame, playing);
    this.show(this.frame);
    if (playing && !this.playing) this.tell(); // the server has missed the end, and holds back its answer
  }

  async go(start, playing) {
    const turn = (this.turn = {});
    const began = performance.now();
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
    await this.show(start);
    // The frame follows the clock, so a slow connection skips frames. Rounded up, the picture moves at the first tick.
    while (playing && this.turn === turn && this.stage.isConnected) {
      const { last, seconds, tick, loop } = this.data.player;
      if (this.frame === last && loop) return await sleep(REST_SECONDS), this.turn === turn && this.go(0, true);
      if (this.frame === last) return this.go(last, false), this.tell();
      await sleep(tick);
      const frame = start + Math.ceil(((performance.now() - began) / 1000 / seconds) * last);
      if (this.turn === turn) await this.show(Math.min(frame, last));
    }
  }

  async show(frame) {
    const pictures = this.pictures;
    this.frame = this.scrubber.value = frame;
    const picture = pictures.get(frame) ?? (await (this.data.load?.(frame) ?? fetchPicture(this.url(frame))));
    if (picture === null) return this.tell(true); // the server has restarted, and the page must be drawn again
    if (picture) pictures.set(frame, picture);
    if (picture && pictures === this.pictures && frame === this.frame) paint(this.stage, picture.parts);
  }

  tell(lost = false) {
    if (this.data.player.loop && !lost) return;
    this.report({ cue: this.data.player.cue, frame: this.frame, playing: this.playing });
  }
}
