// Streamlit can read a cookie but not set one.
export default function ({ data }) {
  document.cookie = data + (location.protocol === "https:" ? "; Secure" : "");
}
