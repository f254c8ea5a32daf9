/**
 * The case page. A reply carries the end of the conversation as its writer saw it. That follows the page
 * while the box is empty, and stands still once they write, so that nothing arrives unread behind their back.
 */

import { all, on, onRender } from "./dom.js";

const replyForm = () => /** @type {HTMLFormElement | null} */ (document.getElementById("reply-form"));

/** @param {HTMLFormElement} form */
const seenInput = (form) => /** @type {HTMLInputElement} */ (form.elements.namedItem("seen_seq"));

/** @param {number} seq */
function markSeen(seq) {
  const form = replyForm();
  if (form) seenInput(form).value = String(Math.max(seq, Number(seenInput(form).value)));
}

const lastSeq = () => Number(document.getElementById("conversation")?.dataset.lastSeq ?? 0);

function showWhatIsNew() {
  const form = replyForm();
  if (!form) return;
  const isEmpty = !(/** @type {HTMLTextAreaElement} */ (form.elements.namedItem("text")).value);
  if (isEmpty) {
    markSeen(lastSeq());
    form.removeAttribute("data-held");
    for (const stop of all(".unseen", form)) stop.remove();
  }
  const seenSeq = Number(seenInput(form).value);
  let count = 0;
  for (const mark of all("[data-said-seq]")) {
    mark.hidden = Number(mark.dataset.saidSeq) <= seenSeq;
    if (!mark.hidden) count++;
  }
  const notice = all("#new-notice")[0];
  const words = count ? `${count} new ${count === 1 ? "message" : "messages"} since you began to write.` : "";
  if (all("span", notice)[0].textContent !== words) all("span", notice)[0].textContent = words;
  notice.hidden = !count;
}

/** @param {string} kind */
function write(kind) {
  const choice = /** @type {HTMLInputElement} */ (document.getElementById(`write-${kind}`));
  choice.checked = true;
  document.getElementById(`${kind}-text`)?.focus();
}

on("input", "#reply-text", showWhatIsNew);
on("click", "[data-write]", (button) => write(button.dataset.write ?? ""));
on("click", "#new-notice button", () => {
  markSeen(lastSeq());
  showWhatIsNew();
  write("reply");
});
document.addEventListener("case:replied", (event) => markSeen(/** @type {CustomEvent} */ (event).detail.seq));
onRender(showWhatIsNew);

on("keydown", "#composer textarea", (area, { key }) => key === "Escape" && area.blur());
on("request:done", "#reply-form, #note-form", () => document.getElementById("conversation")?.scrollTo(0, 0));

// The timeline knows one generation. From an earlier one, "live" is another page.
on("click", "#timeline-live", (_, event) => {
  const current = document.getElementById("current-generation");
  if (!current) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  current.click();
}, { capture: true });
