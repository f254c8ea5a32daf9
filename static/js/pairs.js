/** Has the server draw a form's editor of a JSON object again, when a row is added, removed or given another kind. */

import { all, cookie, on, viewerHeader } from "./dom.js";
import { toast } from "./toasts.js";

const TIMEOUT_MS = 15_000;

/** @param {HTMLElement} control */
async function redraw(control) {
  const editor = /** @type {HTMLElement} */ (control.closest("[data-pairs]"));
  const fields = /** @type {HTMLInputElement[]} */ ([...all("[name]:not(button)", editor), control]);
  const known = new Set(fields.map((field) => field.id));
  // Rows are named by their places, which are about to change. A live refresh would take the new ones away.
  editor.inert = editor.toggleAttribute("data-held", true);
  const answer = await fetch(editor.dataset.pairs ?? "", {
    method: "POST",
    headers: { ...viewerHeader(), "X-CSRFToken": cookie("outlast_csrf") ?? "" },
    body: new URLSearchParams(fields.map((field) => [field.name, field.value])),
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).then((response) => response.ok ? response.text() : "").catch(() => "");
  editor.inert = false;
  const [fresh] = all("[data-pairs]", new DOMParser().parseFromString(answer, "text/html"));
  if (fresh) editor.replaceChildren(...fresh.childNodes);
  else toast("The server did not answer. What you typed is still here.", "danger");
  const added = control.matches("button") && all("input[id], textarea", editor).find((field) => !known.has(field.id));
  const next = added || document.getElementById(control.id) || all("button", editor).at(-1);
  next?.focus();
  if (added instanceof HTMLInputElement) added.select();
}

on("click", "[data-pairs] button", redraw);
on("change", '[data-pairs] [name$="$kind"]', redraw);
on("input", "[data-pairs]", (editor) => editor.toggleAttribute("data-held", true));
