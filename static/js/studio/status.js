/** Says whether edits are saved, and asks what to do when they cannot be. */

import { openDialog } from "../dialogs.js";
import { all, on } from "../dom.js";
import { part } from "./page.js";
import { discard, flush, look, queue, resolve } from "./saving.js";

/** @type {Record<number, string>} */
const REASONS = {
  401: "You are signed out. Sign in from another tab, then try again.",
  403: "You may no longer edit this.",
  404: "It no longer exists in this workspace.",
  413: "It is too large to send.",
};

const conflict = () => /** @type {HTMLDialogElement | null} */ (document.getElementById("studio-conflict"));

/**
 * @param {import("./saving.js").Status | "faulty"} status `faulty` while a field holds what the server refused
 * @param {import("./server.js").Answer} [answer]
 */
export function showStatus(status, answer) {
  part("editor").dataset.status = status;
  for (const element of all("[data-when-status]")) element.hidden = element.dataset.whenStatus !== status;
  if (status === "stuck" && answer) {
    const sentence = answer.type.startsWith("text/plain") && answer.text;
    part("stuck").textContent = sentence || REASONS[answer.status] || "Something went wrong on the server.";
  }
  if (status === "conflict" && answer) {
    part("clashes").innerHTML = answer.text;
    openDialog(conflict());
  }
}

on("submit", "#studio-conflict form", (form, event) => {
  event.preventDefault();
  const chosen = new FormData(/** @type {HTMLFormElement} */ (form));
  conflict()?.close();
  resolve(Object.fromEntries([...chosen].map(([key, side]) => [key, String(side)])));
});
on("click", "[data-retry]", () => queue.length ? flush() : look());
on("click", "[data-discard]", () => confirm("Discard the edits that are not saved?") && discard());
