/** Places a menu by its button and moves through it by arrow keys. The browser opens and dismisses it, as a popover. */

import { all, isShown, on } from "./dom.js";

const GAP_PX = 4;
const MARGIN_PX = 8;

/** @param {HTMLElement} menu */
function place(menu) {
  const button = document.querySelector(`[popovertarget="${CSS.escape(menu.id)}"]`)?.getBoundingClientRect();
  if (!button) return;
  const { clientWidth, clientHeight } = document.documentElement;
  Object.assign(menu.style, { inset: "0 auto auto 0", margin: "0" });
  const { offsetWidth, offsetHeight } = menu;
  const left = button.left + offsetWidth + MARGIN_PX <= clientWidth ? button.left : button.right - offsetWidth;
  const below = button.bottom + GAP_PX;
  const top = below + offsetHeight + MARGIN_PX <= clientHeight ? below : button.top - GAP_PX - offsetHeight;
  menu.style.left = `${Math.max(MARGIN_PX, left)}px`;
  menu.style.top = `${Math.max(MARGIN_PX, top)}px`;
}

const placeOpenMenus = () => all(".menu:popover-open").forEach(place);

on("beforetoggle", ".menu", () => requestAnimationFrame(placeOpenMenus), { capture: true });
addEventListener("resize", placeOpenMenus);
addEventListener("scroll", placeOpenMenus, { capture: true, passive: true });

on("click", ".menu :is(a, button)", (item) => {
  const menu = item.closest(".menu:popover-open");
  if (menu instanceof HTMLElement) menu.hidePopover();
}, { capture: true });

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const menu = all(".menu:popover-open").at(-1);
  if (!step || !menu || document.activeElement?.matches("input, select, textarea")) return;
  event.preventDefault();
  const items = all("a[href], button:enabled", menu).filter(isShown);
  const at = items.findIndex((item) => item === document.activeElement);
  items.at(at < 0 ? Math.min(step, 0) : (at + step) % items.length)?.focus();
});
