// Loads what app/site.py has packed. A script is the one thing that a page in a folder may load.
const contents = JSON.parse(document.querySelector("#contents").textContent);
const packs = new Map();

function unpack(src) {
  if (!packs.has(src)) packs.set(src, loadPack(src).catch((error) => (packs.delete(src), Promise.reject(error))));
  return packs.get(src);
}

async function loadPack(src) {
  const script = Object.assign(document.createElement("script"), { src });
  await new Promise((onload, onerror) => document.head.append(Object.assign(script, { onload, onerror })));
  script.remove();
  const text = atob(script.packed), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

unpack(contents.plotly).catch(() => {}); // in the background; the first chart asks again
globalThis.unpackPlotly = async () =>
  document.head.append(Object.assign(document.createElement("script"), { text: await unpack(contents.plotly) }));
