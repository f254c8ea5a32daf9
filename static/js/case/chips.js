/** Shows what goes with a reply or a note, each with a button that takes it off. */

import { all, copyOf } from "../dom.js";

/**
 * Draws a list anew only if it has changed, so that the focus stays.
 * @param {HTMLElement} list
 * @param {string[]} labels
 */
export function showChips(list, labels) {
  const shown = all(".badge", list);
  if (JSON.stringify(shown.map((chip) => chip.title)) === JSON.stringify(labels)) return;
  for (const chip of shown) chip.remove();
  for (const [place, label] of labels.entries()) {
    list.append(copyOf(document.getElementById("chip")));
    const chip = /** @type {HTMLElement} */ (list.lastElementChild);
    const [words, button] = all("bdi, button", chip);
    chip.title = words.textContent = label;
    button.dataset.place = String(place);
    button.setAttribute("aria-label", `Leave out: ${label}`);
  }
}
