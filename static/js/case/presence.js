/** Says that this tab has the case open or is typing, for as long as it is in sight, and shows who else is. */

import { all, on, viewerHeader } from "../dom.js";

const ALONE_MS = 4000;
const IN_COMPANY_MS = 2000;
const TYPING_MS = 10_000;
const TIMEOUT_MS = 15_000;

const { caseId } = all("#case")[0].dataset;
const tab = crypto.getRandomValues(new Uint32Array(2)).join("");

let doing = "gone";
let number = 0;
let shown = "";
let beat = 0;
let typing = 0;

/** @param {string} html */
function show(html) {
  const line = document.getElementById("presence");
  if (line && html !== shown) line.innerHTML = shown = html;
}

/** @param {boolean} isChange which the server takes at once */
async function sign(isChange) {
  const mine = number;
  const answer = await fetch("/live/presence", {
    headers: {
      "HX-Request": "true",
      "Live-Refresh": isChange ? "asked" : "true",
      Presence: `${caseId} ${tab} ${number} ${doing}`,
      ...viewerHeader(),
    },
    cache: "no-store",
    keepalive: doing === "gone",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).then(async (response) => ({ status: response.status, html: response.ok ? await response.text() : "" }))
    .catch(() => ({ status: 0, html: "" }));
  if (mine !== number || doing === "gone") return;
  show(answer.html);
  // All tabs keep to the clock's beat, so that the server answers them in one round.
  const everyMs = answer.status >= 400 ? TIMEOUT_MS : shown ? IN_COMPANY_MS : ALONE_MS;
  beat = setTimeout(sign, everyMs - Date.now() % everyMs, false);
}

/** @param {string} now */
function become(now) {
  const next = document.hidden || !document.getElementById("presence") ? "gone" : now;
  if (next === doing) return;
  doing = next;
  number++;
  clearTimeout(beat);
  if (doing === "gone") show("");
  sign(true);
}

const rest = () => become("open");

on("input", "#reply-text, #note-text", (box) => {
  clearTimeout(typing);
  typing = setTimeout(rest, TYPING_MS);
  become(/** @type {HTMLTextAreaElement} */ (box).value ? box.id.replace("-text", "") : "open");
});
on("request:done", "#composer form", rest);
document.addEventListener("live:gone", () => setTimeout(rest));
document.addEventListener("visibilitychange", rest);
addEventListener("pageshow", rest);
addEventListener("pagehide", () => become("gone"));
rest();
