// Draws a Plotly figure into a node that outlives updates, so that zoom and hidden traces are kept.
const loaded = new Promise((resolve) => {
  const src = new URL("plotly.min.js", import.meta.url);
  document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve }));
});

export async function plot(node, figure, description) {
  node.style.height = `${figure.layout.height}px`;
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", description);
  node.figure = figure;
  await loaded;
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
  const config = { displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  // Under a finger, a drag must scroll the page and not zoom the chart.
  if (matchMedia("(pointer: coarse)").matches) [look.dragmode, config.displayModeBar] = [false, false];
  window.Plotly.react(node, data, { ...look, ...layout, width: node.clientWidth }, config);
  node.removeAllListeners("plotly_click");
  node.on("plotly_click", ({ points: [{ x, y }] }) => node.closest(".sheet").onpoint?.({ x, y }));
}
