/** Opens a dialog from `data-dialog="id"`, or as it arrives, and closes it from `data-close` or when its form is done. */

import { all, on, onRender } from "./dom.js";

/** @param {Element | null} dialog */
export function openDialog(dialog) {
  if (!(dialog instanceof HTMLDialogElement) || dialog.open) return;
  dialog.dispatchEvent(new Event("dialog:opening", { bubbles: true }));
  dialog.showModal();
}

on("click", "[data-dialog]", (button) => openDialog(document.getElementById(button.dataset.dialog ?? "")));
on("click", "dialog [data-close]", (button) => button.closest("dialog")?.close());
on("request:done", "dialog", (dialog, event) => {
  if (event instanceof CustomEvent && event.detail.status === 204) /** @type {HTMLDialogElement} */ (dialog).close();
});

/** @type {WeakSet<Element>} */
const opened = new WeakSet();
onRender(() => {
  for (const dialog of all("dialog[data-opened]")) {
    if (!opened.has(dialog)) openDialog(dialog);
    opened.add(dialog);
  }
});
