/** Offers people and teams after an `@` in a note. The arrows choose, Enter or Tab takes, and Escape leaves it. */

import { all, on } from "../dom.js";

const BEGUN = /(?<![\p{L}\p{N}_@.+/-])@([\p{L}\p{N}_@.+-]*)$/u;
const MOST_SHOWN = 6;

const [list] = all("#mentions");
const box = () => /** @type {HTMLTextAreaElement} */ (document.getElementById("note-text"));
const begun = () => BEGUN.exec(box().value.slice(0, box().selectionStart).slice(-300))?.[1];
const offers = () => all("li:not([hidden])", list);
const chosen = () => list.hidden ? undefined : all("[aria-selected=true]", list)[0];

/** @param {HTMLElement} [option] without one, the list closes */
function choose(option) {
  list.hidden = !option;
  for (const each of all("li", list)) each.ariaSelected = String(each === option);
  point();
}

/** Ties the box to the list. A live refresh takes that away, and may move the box. */
function point() {
  const option = chosen();
  for (const [name, id] of [["aria-controls", list.id], ["aria-activedescendant", option?.id ?? ""]]) {
    if (option) box().setAttribute(name, id);
    else box()?.removeAttribute(name);
  }
  if (!option) return;
  const { left, top, bottom } = box().getBoundingClientRect();
  const above = top - list.offsetHeight - 4;
  Object.assign(list.style, { left: `${left}px`, top: `${above > 0 ? above : bottom + 4}px` });
}

function offer() {
  const typed = begun()?.toLowerCase();
  const options = all("li", list);
  const found = typed === undefined ? [] : options.filter(({ dataset }) => {
    const name = dataset.name?.toLowerCase() ?? "";
    return name.startsWith(typed) || name.split(/[_.+-]/).some((part) => part.startsWith(typed));
  });
  const exact = found.find(({ dataset }) => dataset.name?.toLowerCase() === typed);
  for (const option of options) option.hidden = option !== exact && !found.slice(0, MOST_SHOWN).includes(option);
  choose(exact ?? found[0]);
}

/** @param {HTMLElement} option */
function take(option) {
  const [typed, end] = [begun(), box().selectionStart];
  if (typed !== undefined) box().setRangeText(`${option.dataset.name} `, end - typed.length, end, "end");
  box().dispatchEvent(new Event("input", { bubbles: true }));
}

on("input", "#note-text", offer);
for (const name of ["focusout", "click"]) on(name, "#note-text", () => choose());
for (const name of ["live:refreshed", "scroll", "resize"]) addEventListener(name, point, { capture: true });
on("mousedown", "#mentions li", (option, event) => {
  event.preventDefault();
  take(option);
});
on("keydown", "#note-text", (_, event) => {
  const option = chosen();
  if (!option || event.isComposing) return;
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) choose(offers().at((offers().indexOf(option) + step) % offers().length));
  else if (isPlain && ["Enter", "Tab"].includes(event.key)) take(option);
  else if (event.key === "Escape") choose();
  else return choose(["Shift", "Alt", "AltGraph"].includes(event.key) ? option : undefined);
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
