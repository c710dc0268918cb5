// A sheet on a Streamlit page. Its data is some of:
//   picture  what to paint now           feed     where later pictures come from
//   seconds  how often to fetch them     player   see player.js
//   visitor  see visitor.js              clicks   whether a click on a chart is reported
//   teach    see teach.js
// A click on an element with data-view is reported too.
import { Player } from "./player.js";
import { fetchPicture, paint, sleep } from "./sheet.js";
import { greet } from "./visitor.js";

export default function ({ parentElement, data, setTriggerValue }) {
  if (data.visitor) greet(data.visitor);
  const node = parentElement.querySelector(".sheet");
  if (node && data.teach) node.teach ??= import("./teach.js").then(({ Teach }) => new Teach(node, data.teach));
  if (!node || !data.picture) return;
  const url = (frame) => new URL(`../feeds/${data.feed}/${frame}`, import.meta.url);
  const report = (news) => setTriggerValue("report", news);
  Object.assign(node, { data, onpoint: data.clicks ? report : null });
  node.onclick = ({ target }) => {
    const view = target.closest("[data-view]")?.dataset.view;
    if (view) report({ view });
  };
  if (data.player) return (node.player ??= new Player(node)).update(data, url, report);
  paint(node, data.picture.parts);
  if (data.seconds) follow(node, data, url(0), report);
}

// Ends when the page is drawn again, which brings new data.
async function follow(node, data, url, report) {
  const current = () => node.isConnected && node.data === data;
  for (let rest = data.seconds; await sleep(rest), current(); ) {
    const picture = await fetchPicture(url);
    if (!current()) return;
    if (picture) paint(node, picture.parts);
    if (picture === null || picture?.over) {
      report({});
      rest *= 3; // each report starts the page again, so a slow page must be given time
    }
  }
}
