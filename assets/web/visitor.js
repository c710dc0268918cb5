// On a hosted app: keep the visitor's secret, which Streamlit can read as a cookie but not set, and report for as
// long as the tab is open.
let heartbeat;

export function greet({ cookie, token, seconds }) {
  document.cookie = cookie + (location.protocol === "https:" ? "; Secure" : "");
  const here = () => fetch(new URL("../here", import.meta.url), { method: "POST", headers: { "CCL-Visitor": token } });
  clearInterval(heartbeat);
  heartbeat = setInterval(() => here().catch(() => {}), 1000 * seconds);
}
