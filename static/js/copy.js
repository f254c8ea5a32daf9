/** A button with `data-copy="id"` copies the text of that element. */

import { on } from "./dom.js";
import { toast } from "./toasts.js";

on("click", "[data-copy]", async (button) => {
  const source = /** @type {HTMLElement} */ (document.getElementById(button.dataset.copy ?? ""));
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.innerText);
    toast("Copied", "success");
  } catch {
    // Over plain HTTP a page has no clipboard.
    toast("It is selected. Copy it with the keyboard.", "info");
  }
});
