// Streamlit may write the URL several times for one click: first the query, then the path, then the page's own query.
// Only the first of these adds to the history, so Back undoes exactly one thing that the user did.
if (!Object.hasOwn(history, "pushState")) {
  let acted = false;
  for (const kind of ["pointerdown", "keydown", "click", "input", "drop"]) addEventListener(kind, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    History.prototype[acted ? "pushState" : "replaceState"].apply(history, entry);
    acted = false;
  };
}
