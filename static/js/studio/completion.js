/** Offers the names in scope while an expression is typed. The server says which they are. */

import { all, on } from "../dom.js";
import { part } from "./page.js";

const FIELDS = "[data-code=expression], [data-code=template]";
const MOST_SHOWN = 40;
const list = part("names");

/** @type {{field: HTMLTextAreaElement, start: number} | undefined} */
let open;

function close() {
  open?.field.removeAttribute("aria-activedescendant");
  open = undefined;
  list.hidden = true;
}

/** @param {HTMLElement} element */
function offer(element) {
  const field = /** @type {HTMLTextAreaElement} */ (element);
  const before = field.value.slice(0, field.selectionStart);
  const word = /[\w.]*$/.exec(before)?.[0] ?? "";
  const isInside = field.dataset.code === "expression" || before.lastIndexOf("{{") > before.lastIndexOf("}}");
  const isFresh = field.value === "" || /\{\{\s*$/.test(before);
  /** @type {string[]} */
  const names = JSON.parse(part("form").dataset.names ?? "[]");
  const found = names.filter((name) => name.startsWith(word) && name !== word).slice(0, MOST_SHOWN);
  close();
  if (!isInside || !(word || isFresh) || !found.length) return;
  list.replaceChildren(...found.map((name, index) => {
    const option = Object.assign(document.createElement("li"), { id: `studio-name-${index}`, textContent: name });
    option.setAttribute("role", "option");
    return option;
  }));
  open = { field, start: before.length - word.length };
  list.hidden = false;
  place();
}

function place() {
  if (!open) return;
  const { left, top, bottom, width } = open.field.getBoundingClientRect();
  // Above the field, so that what is wrong with the expression stays in sight below it.
  const y = top > list.offsetHeight + 8 ? top - list.offsetHeight - 4 : bottom + 4;
  Object.assign(list.style, { left: `${left}px`, top: `${y}px`, width: `${width}px` });
}

/** @param {Element} option */
function take(option) {
  if (!open) return;
  const { field, start } = open;
  field.setRangeText(option.textContent ?? "", start, field.selectionStart, "end");
  field.dispatchEvent(new Event("input", { bubbles: true }));
  close();
}

on("input", FIELDS, offer);
on("focusin", FIELDS, (field) => requestAnimationFrame(() => field === document.activeElement && offer(field)));
on("focusout", FIELDS, close);
part("inspector").addEventListener("wheel", close, { passive: true });
// An issue that appears above the field moves it.
new MutationObserver(place).observe(part("inspector"), { childList: true, subtree: true });
on("mousedown", "#studio-names li", (option, event) => {
  event.preventDefault();
  take(option);
});
on("keydown", FIELDS, (field, event) => {
  if (!open) return;
  const options = all("li", list);
  const at = options.findIndex((option) => option.ariaSelected === "true");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const next = options.at(at < 0 ? Math.min(step, 0) : (at + step) % options.length);
    for (const option of options) option.ariaSelected = String(option === next);
    field.setAttribute("aria-activedescendant", next?.id ?? "");
    next?.scrollIntoView({ block: "nearest" });
  } else if (event.key === "Escape") close();
  else if (at >= 0 && ["Enter", "Tab"].includes(event.key)) take(options[at]);
  else return;
  event.preventDefault();
}, { capture: true });
