// On a hosted app: report for as long as the tab is open. The answer sets the visitor's cookie, which Streamlit cannot.
let heartbeat;

export function greet({ token, seconds }) {
  if (heartbeat?.token === token) return;
  const request = { method: "POST", headers: { "CCL-Visitor": token }, keepalive: true };
  const here = () => fetch(new URL("../here", import.meta.url), request).catch(() => {});
  clearInterval(heartbeat?.timer);
  heartbeat = { token, timer: setInterval(here, 1000 * seconds) };
  here();
}
