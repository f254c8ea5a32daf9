/** Keeps each `<time data-time>` current, by the server's clock and in this browser's zone. */

import { all, onRender, setCookie } from "./dom.js";
import { inWords, ZONE } from "./time-words.js";

const [visit] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
// After Back the page may come from the cache, with the server's time of long ago.
if (visit && visit.type !== "back_forward") {
  const receivedAtMs = Date.now() - (performance.now() - visit.responseStart);
  sessionStorage.setItem("clock-skew-ms", String(Math.round(Number(document.body.dataset.nowMs) - receivedAtMs)));
}
const skewMs = Number(sessionStorage.getItem("clock-skew-ms"));

function tick() {
  if (document.hidden) return;
  const nowMs = Date.now() + skewMs;
  for (const element of all("time[data-time]")) {
    const atMs = Date.parse(element.getAttribute("datetime") ?? "");
    const words = inWords(atMs, element.dataset.time, Number(element.dataset.frozenAtMs ?? nowMs));
    if (element.textContent !== words) element.textContent = words;
    if (!element.title.endsWith(`(${ZONE})`)) element.title = inWords(atMs, "exact", nowMs);
  }
}

setCookie("outlast_zone", ZONE);
onRender(tick);
setInterval(tick, 1000);
document.addEventListener("visibilitychange", tick);
