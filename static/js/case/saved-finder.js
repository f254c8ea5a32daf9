/** Finds a saved reply by keyboard. */

import { all, on } from "../dom.js";

const query = () => /** @type {HTMLInputElement} */ (all("#saved-query")[0]);
const isCurrent = () => all("#saved-hits > div")[0]?.dataset.query === query().value.trim();

/** Enter came before the answer to what was typed, and takes the first of that answer. */
let isAwaited = false;

function takeFirst() {
  isAwaited = !isCurrent();
  if (!isAwaited) all("#saved-hits .hit")[0]?.click();
}

on("keydown", "#saved-finder", (dialog, event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") return /** @type {HTMLDialogElement} */ (dialog).close();
  if (event.key === "Enter" && event.target === query()) {
    event.preventDefault();
    return takeFirst();
  }
  const stops = [query(), ...all("#saved-hits button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  stops[stops.findIndex((stop) => stop === document.activeElement) + step]?.focus();
});

on("input", "#saved-query", () => isAwaited = false);
on("htmx:afterSwap", "#saved-hits", () => isAwaited && takeFirst());

// What it showed last was filled in from the case as it was then.
on("close", "#saved-finder", () => {
  isAwaited = false;
  query().value = "";
  all("#saved-hits")[0].replaceChildren();
}, { capture: true });
