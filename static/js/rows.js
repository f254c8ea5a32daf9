/** Lists: a `data-row` opens its `data-row-link` on a click, takes the focus in turn, and can be selected. */

import { all, isShown, on, onRender } from "./dom.js";

export const shownRows = () => all("[data-row]").filter(isShown);

/** @param {1 | -1} step */
export function moveToRow(step) {
  const rows = shownRows();
  const at = rows.findLastIndex((row) => row.contains(document.activeElement));
  const row = rows[at < 0 ? 0 : at + step];
  if (!row) return;
  // The focus is real, so Enter follows the link and a screen reader says where it is.
  const link = all("[data-row-link]", row)[0];
  if (!link) row.tabIndex = -1;
  (link ?? row).focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

export function toggleFocusedRow() {
  const row = document.activeElement?.closest("[data-row]");
  if (row) boxesIn(row)[0]?.click();
}

/** @param {ParentNode} root */
function boxesIn(root) {
  return /** @type {HTMLInputElement[]} */ (all("[data-row] .select input:enabled", root));
}

function showSelection() {
  for (const form of all("form:has([data-select-all], [data-selected-count])")) {
    const boxes = boxesIn(form);
    const count = boxes.filter((box) => box.checked).length;
    for (const counter of all("[data-selected-count]", form)) counter.textContent = String(count);
    for (const box of all("[data-select-all]", form)) {
      Object.assign(box, { checked: count > 0 && count === boxes.length, indeterminate: count % boxes.length > 0 });
    }
  }
}

on("click", "[data-row]", (row, event) => {
  const target = /** @type {Element} */ (event.target);
  const isControl = target.closest("a, button, input, select, textarea, label, details, dialog, [popover], .select");
  const link = all("[data-row-link]", row)[0];
  if (isControl || !link || getSelection()?.toString()) return;
  if (link instanceof HTMLAnchorElement && (event.ctrlKey || event.metaKey)) open(link.href);
  else link.click();
});

on("change", "form", (form, { target }) => {
  if (target instanceof HTMLInputElement && target.matches("[data-select-all]")) {
    for (const box of boxesIn(form)) box.checked = target.checked;
  }
  showSelection();
});
onRender(showSelection);
