"""The Teach page. It is drawn by assets/web/teach.js, which asks these routes and never reruns the page."""
