/** Adds and removes the rows of a name-and-value editor. */

import { all, copyOf, on } from "./dom.js";

/**
 * @param {HTMLElement} button
 * @param {(editor: HTMLElement) => void} change
 */
function edit(button, change) {
  const editor = /** @type {HTMLElement} */ (button.closest("[data-pairs]"));
  // The server knows nothing of these rows yet, so a refresh must leave them alone.
  editor.toggleAttribute("data-held", true);
  change(editor);
  const isFull = all(".pair", editor).length >= Number(editor.dataset.pairs);
  all("[data-add-pair]", editor)[0].toggleAttribute("disabled", isFull);
}

on("click", "[data-add-pair]", (button) =>
  edit(button, (editor) => {
    const template = all("template", editor)[0];
    const row = copyOf(template);
    template.before(row);
    all("input", row)[0].focus();
  }));

on("click", "[data-remove-pair]", (button) =>
  edit(button, (editor) => {
    const add = all("[data-add-pair]", editor)[0];
    button.closest(".pair")?.remove();
    add.removeAttribute("disabled");
    add.focus();
    editor.dispatchEvent(new Event("change", { bubbles: true }));
  }));

on("input", "[data-pairs]", (editor) => editor.toggleAttribute("data-held", true));
