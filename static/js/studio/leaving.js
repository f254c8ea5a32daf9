/** Whatever leaves the editor, or asks the server about the draft, first waits for the autosave. */

import { on } from "../dom.js";
import { toast } from "../toasts.js";
import { sendTyped } from "./inspector.js";
import { flush, queue, settled } from "./saving.js";

/** @param {() => void} go */
async function whenSaved(go) {
  if (await settled()) go();
  else toast("Your latest edits are not saved yet. They are kept in this browser until they are.", "warning");
}

on("click", "a[href]:not([href^='#'], [data-select])", (link, event) => {
  sendTyped();
  if (!queue.length || event.ctrlKey || event.metaKey || event.shiftKey || link.closest("#connection")) return;
  event.preventDefault();
  whenSaved(() => location.assign(/** @type {HTMLAnchorElement} */ (link).href));
});

// Signing out forgets the edits that this browser keeps.
on("submit", "form[method=post]", (form, event) => {
  if (!queue.length) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  whenSaved(() => /** @type {HTMLFormElement} */ (form).requestSubmit());
}, { capture: true });

on("htmx:confirm", "body", (_, event) => {
  if (!queue.length || !(event instanceof CustomEvent)) return;
  event.preventDefault();
  whenSaved(() => event.detail.issueRequest());
});

// Back and reload cannot be made to wait. The request outlives the page, and the backup outlives both.
addEventListener("pagehide", () => {
  sendTyped();
  flush();
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
