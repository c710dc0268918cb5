// Draws a Plotly figure into a node that outlives updates, so that zoom and hidden traces are kept.
export default async function ({ parentElement, data }) {
  window.plotlyLoaded ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: data.library, onload: resolve });
    document.head.append(script);
  });
  if (!data.figure) return;
  const node = parentElement.querySelector(".plot");
  node.style.height = `${data.figure.layout.height}px`;
  node.setAttribute("aria-label", data.description);
  node.latest = data.figure;
  await window.plotlyLoaded;

  node.draw = () => {
    const { color, fontFamily } = getComputedStyle(node);
    const size = parseFloat(getComputedStyle(node).fontSize) * 0.92;
    const axis = { gridcolor: "#8882", linecolor: "#8886", zeroline: false, automargin: true };
    axis.title = { font: { size } };
    const spokes = { gridcolor: "#8884", linecolor: "#8884" };
    const polar = { bgcolor: "#0000", angularaxis: spokes, radialaxis: spokes };
    const layout = {
      uirevision: "kept",
      font: { color, family: fontFamily, size },
      paper_bgcolor: "#0000",
      plot_bgcolor: "#0000",
      margin: { l: 8, r: 8, t: 8, b: 8 },
      template: { layout: { xaxis: axis, yaxis: axis, polar, modebar: { bgcolor: "#0000", color: "#888" } } },
      ...structuredClone(node.latest.layout),
    };
    const config = { displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
    if (node.isConnected && node.clientWidth) {
      window.Plotly.react(node, node.latest.data, { ...layout, width: node.clientWidth }, config);
    }
  };
  node.draw();
  if (!node.watcher) {
    node.watcher = new ResizeObserver(() => node.draw());
    node.watcher.observe(node);
    // A change of theme arrives as a change of colour.
    node.addEventListener("transitionend", () => node.draw());
  }
}
