/** The files of a reply or a note. They are chosen, pasted or dropped, and each way adds to those that are there. */

import { all, on } from "../dom.js";
import { showChips } from "./chips.js";

/** What each form held, since the browser's chooser replaces it. @type {Record<string, File[]>} */
const held = {};
let pasted = 0;

/** @param {Element} inside */
const chooserOf = (inside) => /** @type {HTMLInputElement} */ (inside.closest("form")?.querySelector("[type=file]"));
const openChooser =
  () => /** @type {HTMLInputElement | undefined} */ (all("#composer [type=file]:enabled").find((one) =>
    one.offsetParent
  ));

/**
 * @param {HTMLInputElement} chooser
 * @param {File[]} files
 */
function hold(chooser, files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  chooser.files = transfer.files;
  show(chooser);
}

/** @param {HTMLInputElement} chooser */
function show(chooser) {
  held[chooser.id] = [...chooser.files ?? []];
  showChips(all(`#${chooser.id}-list`)[0], held[chooser.id].map((file) => file.name));
}

/**
 * @param {HTMLInputElement} chooser
 * @param {Iterable<File>} files
 */
const add = (chooser, files) => hold(chooser, [...held[chooser.id] ?? [], ...files]);

/** Browsers call every screenshot `image.png`. @param {File} file */
const named = (file) =>
  /^image\.\w+$/.test(file.name)
    ? new File([file], file.name.replace("image", `picture-${++pasted}`), { type: file.type })
    : file;

on("change", "#composer [type=file]", (input) => add(chooserOf(input), chooserOf(input).files ?? []));

/** A file that is added while a reply is on its way stays for the next. @type {WeakMap<Element, File[]>} */
const sent = new WeakMap();
on("submit", "#composer form:not([data-busy])", (form) => sent.set(form, [...chooserOf(form).files ?? []]), {
  capture: true,
});
on("request:done", "#composer form", (form) => {
  hold(chooserOf(form), (held[chooserOf(form).id] ?? []).filter((file) => !sent.get(form)?.includes(file)));
});

on("click", "#composer .files-held button", (button) => {
  const chooser = chooserOf(button);
  hold(chooser, held[chooser.id].filter((_, place) => String(place) !== button.dataset.place));
  chooser.focus();
});

on("paste", "#composer textarea", (area, event) => {
  const { files, types } = event.clipboardData ?? new DataTransfer();
  // A word processor offers a picture of the text that was copied, beside the text.
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  add(chooserOf(area), [...files].map(named));
});

// Anywhere on the page, since a file that missed the box would take the browser away from the case.
for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(name, (event) => {
    const chooser = openChooser();
    if (!chooser || !event.dataTransfer?.types.includes("Files") || document.querySelector("dialog:modal")) return;
    event.preventDefault();
    chooser.form?.querySelector("textarea")?.classList.toggle("dropping", name === "dragover");
    if (name === "drop") add(chooser, event.dataTransfer.files);
  });
}
