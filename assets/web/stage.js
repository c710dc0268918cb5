// The Teach page's picture: from the camera, a board to draw on, or a file. It gives square frames, as canvases.

// As in ccl/teaching/doodles.py. Extent and stroke are shares of a frame's side.
const BOARD = "#14202b", CHALK = "#ffe9a8", EXTENT = 0.72, STROKE = 0.06;
const SMALLEST_DRAWING = 0.15; // of the board: a dot is not blown up to fill the frame
const INSECURE = "A browser gives the camera only to localhost or HTTPS, and this address is neither.";
const CAMERA_FAULTS = {
  NotAllowedError: "This page may not use the camera. Allow it beside the browser's address.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera does not answer. Another program may be using it.",
};

export const canvas = (width, height = width) => Object.assign(document.createElement("canvas"), { width, height });
const between = (low, high) => low + (high - low) * Math.random();

// A picture keeps its proportions, between black bars. Where it is transparent it is white.
export function padded(picture, side) {
  const frame = canvas(side), pen = frame.getContext("2d");
  const scale = side / Math.max(picture.width, picture.height);
  const [width, height] = [picture.width, picture.height].map((length) => Math.max(Math.round(length * scale), 1));
  const box = [(side - width) >> 1, (side - height) >> 1, width, height];
  pen.fillRect(0, 0, side, side);
  Object.assign(pen, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(...box);
  pen.drawImage(picture, ...box);
  return frame;
}

function chalk(surface, strokes, place, width) {
  const pen = surface.getContext("2d");
  Object.assign(pen, { fillStyle: BOARD, strokeStyle: CHALK, lineCap: "round", lineJoin: "round" });
  pen.lineWidth = width * surface.width;
  pen.fillRect(0, 0, surface.width, surface.height);
  pen.beginPath();
  for (const stroke of strokes) {
    const points = stroke.map((point) => place(point).map((share) => share * surface.width));
    pen.moveTo(points[0][0] + 0.01, points[0][1]);
    for (const point of points) pen.lineTo(...point);
  }
  pen.stroke();
  return surface;
}

export class Stage {
  strokes = [];
  still = null; // { picture, name }, where the name is known
  version = 0; // of a picture that does not move by itself
  turn = 0; // among the cameras

  constructor(node, side, { changed, choosePicture }) {
    Object.assign(this, { node, side, changed, choosePicture });
    [this.video, this.board, this.shown, this.invitation, this.corner] =
      ["video", ".board", ".still", ".invitation", ".corner"].map((part) => node.querySelector(part));
    this.tabs = [...node.querySelectorAll("button[data-source]")];
    for (const tab of this.tabs) tab.onclick = () => this.use(tab.dataset.source, true);
    this.board.onpointerdown = (event) => {
      if (!event.isPrimary || event.button) return;
      this.board.setPointerCapture(event.pointerId);
      this.strokes.push([]);
      this.extend(event);
    };
    this.board.onpointermove = (event) => this.board.hasPointerCapture(event.pointerId) && this.extend(event);
  }

  // The camera starts unasked only if it was on before a reload.
  begin() {
    this.clear();
    return this.use(sessionStorage.cclSource ?? "camera", Boolean(sessionStorage.cclSource));
  }

  async use(source, asked) {
    if (source === "camera" && this.stream) return;
    this.stopCamera();
    this.node.dataset.source = this.source = source;
    if (asked) sessionStorage.cclSource = source;
    this.fault = source === "camera" && !navigator.mediaDevices ? INSECURE : null;
    this.draw();
    if (source === "camera" && asked && !this.fault) await this.startCamera();
  }

  async startCamera() {
    const request = (this.request = {});
    try {
      const cameras = async () => (await navigator.mediaDevices.enumerateDevices()).filter((d) => d.kind === "videoinput");
      const known = await cameras();
      const which = this.turn ? { deviceId: { exact: known[this.turn % known.length]?.deviceId } } : { facingMode: "user" };
      const stream = await navigator.mediaDevices.getUserMedia({ video: { ...which, height: { ideal: 480 } } });
      const [track] = stream.getTracks();
      if (request !== this.request) return track.stop(); // the user has gone on meanwhile
      this.video.srcObject = this.stream = stream;
      track.onended = () => this.fail({ name: "NotReadableError" });
      this.mirrored = track.getSettings().facingMode !== "environment";
      const all = await cameras();
      this.nextTurn = all.length > 1 && all.length + 1 + all.findIndex((d) => d.deviceId === track.getSettings().deviceId);
      await this.video.play();
      this.draw();
    } catch (error) {
      if (request === this.request) this.fail(error);
    }
  }

  fail(error) {
    this.stopCamera();
    this.turn = 0;
    this.fault = CAMERA_FAULTS[error.name] ?? "The camera could not be started.";
    this.draw();
  }

  stopCamera() {
    this.stream?.getTracks().forEach((track) => track.stop());
    this.stream = this.request = this.video.srcObject = null;
  }

  extend({ clientX, clientY }) {
    const { left, top, width } = this.board.getBoundingClientRect();
    this.strokes.at(-1)?.push([clientX - left, clientY - top].map((at) => Math.min(Math.max(at / width, 0), 1)));
    chalk(this.board, this.strokes, (point) => point, 0.035);
    this.draw();
  }

  clear() {
    chalk(this.board, (this.strokes = []), null, 0);
    this.draw();
  }

  show(picture, name) {
    this.still = picture && { picture, name };
    if (!picture) return this.draw();
    this.shown.getContext("2d").drawImage(padded(picture, this.shown.width), 0, 0);
    this.use("pictures", true);
  }

  get ready() {
    return Boolean({ camera: this.stream && this.video.videoWidth, draw: this.strokes.length, pictures: this.still }[this.source]);
  }

  // A drawing is centred and brought to one size. A varied one is also slanted a little, as the next would be.
  frame(varied = false) {
    if (!this.ready) return null;
    if (this.source === "pictures") return padded(this.still.picture, this.side);
    const frame = canvas(this.side);
    if (this.source === "camera") {
      const { videoWidth: width, videoHeight: height } = this.video, cut = Math.min(width, height);
      const pen = Object.assign(frame.getContext("2d"), { imageSmoothingQuality: "high" });
      pen.drawImage(this.video, (width - cut) / 2, (height - cut) / 2, cut, cut, 0, 0, this.side, this.side);
      return frame;
    }
    const [a, b, c, d] = [1, 0, 0, 1].map((entry) => entry + varied * between(-0.18, 0.18));
    const strokes = this.strokes.map((stroke) => stroke.map(([x, y]) => [a * x + b * y, c * x + d * y]));
    const ends = (pick) => [0, 1].map((axis) => strokes.flat().reduce((end, at) => pick(end, at[axis]), strokes[0][0][axis]));
    const low = ends(Math.min), high = ends(Math.max);
    const scale = (EXTENT * (varied ? between(0.92, 1.05) : 1)) / Math.max(high[0] - low[0], high[1] - low[1], SMALLEST_DRAWING);
    return chalk(frame, strokes, (point) => point.map((at, axis) => 0.5 + (at - (low[axis] + high[axis]) / 2) * scale), STROKE);
  }

  draw() {
    this.version++;
    for (const tab of this.tabs) tab.ariaPressed = tab.dataset.source === this.source;
    const switchCamera = () => (this.stopCamera(), (this.turn = this.nextTurn), this.startCamera());
    const [words, invited, corner] = {
      camera: this.fault
        ? [`${this.fault} You can draw instead.`, ["Draw", () => this.use("draw", true)]]
        : ["Show things to the camera.", ["Turn on the camera", () => this.use("camera", true)], this.nextTurn && ["Other camera", switchCamera]],
      draw: ["Draw here", null, ["Clear", () => this.clear()]],
      pictures: ["Drop a picture here to see what the learners call it.", ["Choose a picture", this.choosePicture], ["Choose…", this.choosePicture]],
    }[this.source] ?? [];
    const offer = (button, [textContent, onclick] = []) => {
      if (button.textContent !== (textContent ?? "")) button.textContent = textContent;
      Object.assign(button, { onclick, hidden: !onclick });
    };
    this.invitation.hidden = this.ready;
    this.invitation.firstChild.textContent = words;
    offer(this.invitation.lastChild, invited || undefined);
    offer(this.corner, (this.ready && corner) || undefined);
    this.node.parentNode.classList.toggle("mirrored", this.source === "camera" && Boolean(this.mirrored));
    this.changed();
  }
}
