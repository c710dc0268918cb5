// Paints the parts that app/sheet.py records. A part that has not changed is left alone.
import { plot } from "./plot.js";

const PULSE_MS = 700;

export function paint(node, parts) {
  parts.forEach((part, place) => {
    const kind = part.figure ? "plot" : part.columns ? "columns" : "part";
    const child = childAt(node, place, kind, part.key);
    const text = JSON.stringify(part);
    if (child.painted === text) return;
    child.painted = text;
    if (part.figure) plot(child, part.figure, part.description);
    else if (part.columns) paintColumns(child, part);
    else paintHtml(child, part.html);
  });
  trim(node, parts.length);
}

// An element with data-pulse pulses when that value changes. A pulse that is under way outlives a new painting.
function paintHtml(node, html) {
  const before = node.querySelector("[data-pulse]")?.dataset.pulse;
  node.innerHTML = html;
  const beating = node.querySelector("[data-pulse]");
  if (!beating || !before) return;
  const now = performance.now();
  if (beating.dataset.pulse !== before && !(now - node.pulsed < PULSE_MS)) node.pulsed = now;
  if (now - node.pulsed < PULSE_MS) beating.animate({ opacity: [0, 1, 0] }, PULSE_MS).currentTime = now - node.pulsed;
}

function paintColumns(node, { columns, widths }) {
  node.style.setProperty("--widths", widths.map((width) => `minmax(0, ${width}fr)`).join(" "));
  columns.forEach((parts, place) => paint(childAt(node, place, "sheet"), parts));
  trim(node, columns.length);
}

function childAt(node, place, kind, key = "") {
  const old = node.children[place];
  if (old?.identity === kind + key) return old;
  const child = Object.assign(document.createElement("div"), { className: kind, identity: kind + key });
  if (old) old.replaceWith(child);
  else node.append(child);
  return child;
}

function trim(node, count) {
  while (node.children.length > count) node.lastChild.remove();
}

// A picture; null if the server no longer has its feed; undefined if the server cannot be reached.
export async function fetchPicture(url) {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(20000) });
    return response.ok ? await response.json() : response.status === 404 ? null : undefined;
  } catch {
    return undefined;
  }
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
