// Draws a Plotly figure into a node that outlives updates, so that zoom and hidden traces are kept.
import { sketch } from "./sketch.js";

// Plotly's start holds the page still, so it waits for the first chart. Fetching and parsing go on in the background.
const startPlotly = globalThis.unpackPlotly ?? preload(new URL("plotly.min.js", import.meta.url).href);
let plotlyStarted;

function preload(href) {
  document.head.append(Object.assign(document.createElement("link"), { rel: "modulepreload", href }));
  let tries = 0; // some browsers remember that an address has failed
  return () => import(tries++ ? `${href}?${tries}` : href);
}

// Until the network is back, the charts say that they are loading.
const keepTrying = () => startPlotly().catch(() => new Promise((later) => setTimeout(later, 2000)).then(keepTrying));

export async function plot(node, figure, description) {
  node.style.height = `calc(${figure.layout.height} * var(--plot-pixel, 1px))`;
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", description);
  if (figure.layout.meta?.sketch) return node.replaceChildren(sketch(figure));
  node.figure = figure;
  await (plotlyStarted ??= keepTrying());
  draw(node);
  if (!node.watcher) {
    node.watcher = new ResizeObserver(() => draw(node));
    node.watcher.observe(node);
    // A change of theme arrives as a change of colour.
    node.addEventListener("transitionend", () => draw(node));
  }
}

function draw(node) {
  if (!node.isConnected || !node.clientWidth) return;
  const { color, fontFamily, fontSize } = getComputedStyle(node);
  const size = parseFloat(fontSize) * (node.clientWidth < 400 ? 0.8 : 0.92);
  const axis = { gridcolor: "#8882", linecolor: "#8886", zeroline: false, automargin: true };
  axis.title = { font: { size } };
  const spokes = { gridcolor: "#8884", linecolor: "#8884" };
  const polar = { bgcolor: "#0000", angularaxis: spokes, radialaxis: spokes };
  const { data, layout } = structuredClone(node.figure);
  const look = {
    uirevision: "kept",
    font: { color, family: fontFamily, size },
    paper_bgcolor: "#0000",
    plot_bgcolor: "#0000",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    template: { layout: { xaxis: axis, yaxis: axis, polar, modebar: { bgcolor: "#0000", color: "#888" } } },
  };
  if (layout.meta?.columns) fitColumnNames(layout.xaxis, node.clientWidth - 4.5 * size, size, fontFamily);
  for (const cells of data) if (cells.meta?.white_above) setFigures(node, cells, size);
  const config = { displaylogo: false, modeBarButtons: [["resetScale2d"]] };
  // Under a finger, a drag must scroll the page and not zoom the chart.
  if (matchMedia("(pointer: coarse)").matches) [look.dragmode, config.displayModeBar] = [false, false];
  window.Plotly.react(node, data, { ...look, ...layout, width: node.clientWidth, height: node.clientHeight }, config);
  node.removeAllListeners("plotly_click");
  node.on("plotly_click", ({ points: [{ x, y }] }) => node.closest(".sheet").onpoint?.({ x, y }));
}

// Each name gets the width of its column: in smaller type if need be, and else the column keeps only its number.
function fitColumnNames(axis, width, size, family) {
  const ruler = new OffscreenCanvas(1, 1).getContext("2d");
  ruler.font = `${size}px ${family}`;
  const lines = axis.ticktext.flatMap((text) => text.replace(/<\/?b>/g, "").split("<br>"));
  const widest = Math.max(...lines.map((line) => ruler.measureText(line).width));
  const fitting = (size * (width / axis.ticktext.length - 8)) / widest;
  if (fitting < 10) axis.ticktext = axis.tickvals;
  else axis.tickfont = { size: Math.min(fitting, size) };
}

// A heatmap's figures are as large as its cells allow, and black or white: Plotly's own grey fades into a middle blue.
function setFigures(node, cells, size) {
  const { z, x = z, y = z, text, meta } = cells;
  const [across, down] = [(node.clientWidth - 3.5 * size) / x.length, (node.clientHeight - 2.5 * size) / y.length];
  const inked = (figure, value) => `<span style="color:${value > meta.white_above ? "#fff" : "#000"}">${figure}</span>`;
  cells.textfont ??= { size: Math.min(across / 2.3, down / 1.35, 1.5 * size) };
  cells.text = text.map((figures, row) => figures.map((figure, column) => figure && inked(figure, z[row][column])));
}
