/** The case page. Whatever is sent from it says how far its sender has seen the conversation. */

import "./drafts.js";
import * as composer from "./case/composer.js";
import "./case/mentions.js";
import "./case/presence.js";
import "./case/files.js";
import "./case/finders.js";
import * as seen from "./case/seen.js";
import { forget } from "./case/unsent.js";
import { all, copyOf, on, onRender } from "./dom.js";

let isLeaving = false;

function update() {
  if (!document.getElementById("case")) return;
  composer.update();
  seen.look();
  composer.store();
}

/** @param {string} kind */
function write(kind) {
  composer.tab(kind).checked = true;
  composer.box(kind).focus();
  update();
}

/**
 * Handles an event, and then shows what follows from it.
 * @type {typeof on}
 */
const after = (name, selector, handle, options) =>
  on(name, selector, (element, event) => {
    handle(element, event);
    update();
  }, options);

composer.restore();
onRender(update);
for (const name of ["scroll", "resize", "visibilitychange"]) addEventListener(name, update, { capture: true });
if (!location.hash) all("#conversation")[0].focus({ preventScroll: true }); // so that the arrows scroll it
document.addEventListener("keydown", ({ key }) => key === "Tab" && document.body.classList.add("tabbing"));

after("input", "#composer textarea", (area) => {
  if (area === composer.box("reply") && !composer.box("reply").value) composer.startOver();
});
after("change", "#composer input", (input) => {
  if (input instanceof HTMLInputElement && input.closest("#recipients")) composer.chooseCopy(input);
});
on("click", "[data-write]", (button) => write(button.dataset.write ?? ""));
after("click", "[data-then]", (hit) => composer.addUpdates(JSON.parse(hit.dataset.then ?? "[]")));
on("click", "#reply-then button", (button) => {
  composer.removeUpdate(Number(button.dataset.place));
  write("reply");
});
after("click", "#show-new", seen.showFirstUnseen);
on("click", "#have-read", () => {
  seen.markNewAsRead();
  write(composer.tab("note").checked && !composer.box("reply").value ? "note" : "reply");
});
on("click", "#use-draft", () => {
  composer.takeDraft();
  write("reply");
});
on("keydown", "#composer textarea", (_, { key }) => key === "Escape" && all("#conversation")[0].focus());

// A draft that needs no edit is sent without entering its box.
document.addEventListener("keydown", (event) => {
  const { target, key, ctrlKey, metaKey, shiftKey } = event;
  if (key !== "Enter" || !(ctrlKey || metaKey) || event.isComposing || !(target instanceof Element)) return;
  const isElsewhere = target !== composer.box("reply") && target.closest("a, textarea, dialog, [popover]");
  if (isElsewhere || !composer.tab("reply")?.checked || document.querySelector("dialog:modal")) return;
  event.preventDefault();
  const closes = event.altKey && !event.getModifierState("AltGraph");
  if (!event.repeat) all(closes ? "#reply-close" : shiftKey ? "#reply-next" : "#reply-send")[0]?.click();
}, { capture: true });

document.addEventListener("htmx:configRequest", ({ detail: { elt, formData, triggeringEvent } }) => {
  if (!elt.closest("#case")) return;
  formData.set("seen_seq", String(seen.seenSeq()));
  if (elt.matches(":is(#composer, dialog) form")) composer.complete(elt.id, formData);
  if (elt.id !== "reply-form") return;
  isLeaving = triggeringEvent instanceof SubmitEvent && triggeringEvent.submitter?.id === "reply-next";
  if (isLeaving) formData.set("leaving", "true");
});

// The server says so of a person's own reply, and of the messages that it shows in refusing something.
document.addEventListener("case:seen", (event) => {
  seen.markSeen(/** @type {CustomEvent} */ (event).detail.seq);
  update();
});

after("request:done", "#composer form", (form) => {
  composer.renew(form.id);
  all("#conversation")[0].scrollTo(0, 0);
  if (isLeaving && form.id === "reply-form") all("#next-case")[0].click();
});
after("request:done", "#discard-draft", composer.discarded);
after("close", "dialog", (dialog) => {
  for (const form of all("form[id]", dialog)) composer.renew(form.getAttribute("id") ?? "");
  for (const stop of all(".unseen", dialog)) stop.remove();
}, { capture: true });

on("live:gone", "#case", (page) => {
  forget(composer.caseId);
  document.title = "Erased · Outlast";
  all("#dialog")[0].replaceChildren();
  page.replaceWith(copyOf(document.getElementById("erased")));
});

// The timeline knows one generation. From an earlier one, "live" is another page.
on("click", "#timeline-live", (_, event) => {
  const current = document.getElementById("current-generation");
  if (!current) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  current.click();
}, { capture: true });
