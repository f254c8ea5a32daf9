/** Finds a saved reply or an article by keyboard, and puts its words into the reply. */

import { all, on } from "../dom.js";

const FINDERS = "#saved-finder, #article-finder";

/** @param {HTMLElement} finder */
const queryOf = (finder) => /** @type {HTMLInputElement} */ (all("[type=search]", finder)[0]);

/** Enter came before the answer to what was typed, and takes the first of that answer. */
let isAwaited = false;

/** @param {HTMLElement} finder */
function takeFirst(finder) {
  isAwaited = all("[data-query]", finder)[0]?.dataset.query !== queryOf(finder).value.trim();
  if (!isAwaited) all(".hit", finder)[0]?.click();
}

on("keydown", FINDERS, (finder, event) => {
  if (event.isComposing) return;
  // A search field would take the first Escape to empty itself.
  if (event.key === "Escape") return /** @type {HTMLDialogElement} */ (finder).close();
  if (event.key === "Enter" && event.target === queryOf(finder)) {
    event.preventDefault();
    return takeFirst(finder);
  }
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || document.activeElement?.closest("#article-reading")) return;
  event.preventDefault();
  const stops = [queryOf(finder), ...all("button.hit", finder)];
  stops[stops.findIndex((stop) => (stop.closest("li") ?? stop).contains(document.activeElement)) + step]?.focus();
});

on("htmx:afterSettle", FINDERS, (finder) => isAwaited && takeFirst(finder));
for (const name of ["input", "close"]) on(name, FINDERS, () => isAwaited = false, { capture: true });

// What it showed last was filled in from the case as it was then.
on("close", "#saved-finder", (finder) => {
  queryOf(finder).value = "";
  all("#saved-hits")[0].replaceChildren();
}, { capture: true });

on("dialog:opening", "#article-finder", (finder) => queryOf(finder).select());
on("input", "#article-query", () => all("#article-reading")[0].replaceChildren());
on("htmx:afterSettle", "#article-reading", (pane) => {
  for (const link of all(".article a", pane)) link.setAttribute("target", "_blank");
  all(".article", pane)[0]?.focus();
});

on("click", "dialog [data-insert]", (button) => {
  const area = /** @type {HTMLTextAreaElement} */ (all("#reply-text")[0]);
  button.closest("dialog")?.close();
  all("#write-reply")[0].click();
  area.focus();
  const end = area.selectionEnd;
  const before = /(^|\n)$/.test(area.value.slice(0, end)) ? "" : "\n\n";
  const after = /^(\n|$)/.test(area.value.slice(end)) ? "" : "\n\n";
  area.setRangeText(before + button.dataset.insert + after, end, end, "end");
  area.dispatchEvent(new Event("input", { bubbles: true }));
});
