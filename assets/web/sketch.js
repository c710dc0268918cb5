// Draws the curves of app/charts/training.py as plain SVG. Plotly holds a page still for a second while it starts,
// so the race, which plays as soon as Home opens, does without it.

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Places are in per cent of the plotted area, so the chart follows its width and the theme without being drawn again.
export function sketch({ data, layout: { xaxis, yaxis, shapes } }) {
  const share = (value, [low, high]) => (100 * (value - low)) / (high - low);
  const across = (x) => share(x, xaxis.range), down = (y) => 100 - share(y, yaxis.range);
  const bands = shapes.map(({ x0, x1, fillcolor: fill, opacity }) =>
    svg("rect", { x: `${across(x0)}%`, width: `${across(x1) - across(x0)}%`, height: "100%", fill, opacity }));
  const tasks = xaxis.tickvals.map((x, at) => svg("text", { x: `${across(x)}%`, y: "100%", dy: "0.8em" }, xaxis.ticktext[at]));
  const levels = [];
  for (let level = 0; level <= yaxis.range[1]; level += yaxis.dtick) {
    const y = `${down(level)}%`;
    levels.push(svg("line", { x2: "100%", y1: y, y2: y, stroke: "#8882" }));
    levels.push(svg("text", { x: -11, y, "text-anchor": "end" }, level + yaxis.ticksuffix));
  }
  const lines = data.filter(({ line }) => line).map(({ x, y, line }) => {
    const points = x.map((step, at) => [across(step), down(y[at])]).join(" ");
    return svg("polyline", { points, stroke: line.color, "stroke-width": line.width });
  });
  const badges = data.filter(({ marker }) => marker).flatMap(({ x, y, text, marker, textfont }) =>
    text.map((number, at) =>
      svg("svg", { x: `${across(x[at])}%`, y: `${down(y[at])}%` },
        svg("circle", { r: marker.size / 2, fill: marker.color[at] }),
        svg("text", { fill: textfont.color, "font-size": textfont.size }, number))));
  const stretched = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...lines);
  return svg("svg", { class: "sketch" }, ...bands, ...tasks, ...levels, stretched, ...badges);
}
