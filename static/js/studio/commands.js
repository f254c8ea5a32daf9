/** Carries out the commands of the toolbar, the palette and the keys. */

import { all, on } from "../dom.js";
import * as canvas from "./canvas.js";
import { add, drawing, edit, select } from "./editor.js";
import { travel } from "./history.js";
import { forgetTyping, sendTyped } from "./inspector.js";
import { isEditable, NODE, part, root } from "./page.js";
import { look } from "./saving.js";
import { isOutline, selected, setSelection, toggled } from "./selection.js";

const NUDGE_PX = 20;
const STEP = { across: 280, down: 96 };
const DRAGGED = "application/x-outlast-kind";

/** @param {Record<string, import("./page.js").Point>} positions */
function move(positions) {
  canvas.place(positions);
  if (Object.keys(positions).length) edit({ op: "move", positions });
}

/** @param {"undo" | "redo"} way */
function back(way) {
  sendTyped();
  forgetTyping();
  travel(way);
}

/** @param {"canvas" | "outline"} view */
function showView(view) {
  root.dataset.view = view;
  for (const button of all(".studio-views button")) button.ariaPressed = String(button.dataset.command === view);
  setSelection(selected());
  if (view === "outline") look();
}

/** @type {Record<string, () => unknown>} */
const LOOKING = {
  canvas: () => showView("canvas"),
  outline: () => showView("outline"),
  settings: () => select([], ""),
  all: () => select(drawing.boxes.map(({ id }) => id)),
  fit: canvas.fit,
  "zoom-in": () => canvas.graph.zoomTo(canvas.graph.zoom() * 1.25),
  "zoom-out": () => canvas.graph.zoomTo(canvas.graph.zoom() / 1.25),
};
/** @type {Record<string, () => unknown>} */
const EDITING = {
  undo: () => back("undo"),
  redo: () => back("redo"),
  duplicate: () => selected().length && edit({ op: "duplicate", targets: selected() }),
  remove: () => selected().length && edit({ op: "remove", targets: selected() }),
  pin: () => edit({ op: "pin", targets: selected() }),
  "pin-all": () => edit({ op: "pin" }),
  discard() {
    forgetTyping();
    edit({ op: "discard" });
  },
  apply() {
    sendTyped();
    edit({ op: "apply" });
  },
  layout: () => edit({ op: "layout" }),
};
const COMMANDS = { ...LOOKING, ...isEditable && EDITING };

on("click", "[data-command]", ({ dataset: { command = "" } }, event) => {
  if (event.detail < 2 || command !== "duplicate") COMMANDS[command]?.();
});
on("change", "[data-tick]", (box) => select(toggled(/** @type {HTMLInputElement} */ (box).value)));
on("click", "[data-select]", (link, event) => {
  if (event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const handle = link.dataset.select ?? "";
  select(handle === "settings" ? [] : [handle], link.dataset.goTo ?? "");
  canvas.reveal(handle);
});

on("click", "[data-add]", (button, event) => {
  if (event.detail > 1) return; // a double click adds one
  const positions = canvas.positionsOf();
  // It goes to the right of the selected node, or lower down until there is room.
  const [taken, after] = [Object.values(positions), positions[selected()[0]]];
  const at = after ? { x: after.x + STEP.across, y: after.y } : { x: 0, y: 0 };
  while (taken.some(({ x, y }) => Math.abs(x - at.x) < NODE.width + 20 && Math.abs(y - at.y) < NODE.height + 20)) {
    at.y += STEP.down;
  }
  add(button.dataset.add ?? "", at);
});
on("dragstart", "[data-add]", (button, event) => event.dataTransfer?.setData(DRAGGED, button.dataset.add ?? ""));
on("dragover", "#studio-canvas", (_, event) => event.dataTransfer?.types.includes(DRAGGED) && event.preventDefault());
on("drop", "#studio-canvas", (_, event) => {
  event.preventDefault();
  const { x, y } = canvas.graph.clientToLocal(event.clientX, event.clientY);
  const at = { x: Math.round(x - NODE.width / 2), y: Math.round(y - NODE.height / 2) };
  add(event.dataTransfer?.getData(DRAGGED) ?? "", at);
});

/** @param {KeyboardEvent} event */
function commandFor({ key, ctrlKey, metaKey, shiftKey, target }) {
  const isOnGraph = target instanceof Element && target.closest("#studio-stage");
  if (!ctrlKey && !metaKey) return isOnGraph && ["Delete", "Backspace"].includes(key) ? "remove" : "";
  return { z: shiftKey ? "redo" : "undo", y: "redo", d: "duplicate", a: isOnGraph ? "all" : "" }[key.toLowerCase()] ??
    "";
}

// While a form is on its way the focus has nowhere to be, and what is typed for that form is no shortcut.
addEventListener("keydown", (event) => {
  const isLetter = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
  if (isLetter && part("form").inert && event.target === document.body) event.preventDefault();
}, { capture: true });

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.defaultPrevented || !(target instanceof HTMLElement) || document.querySelector("dialog:modal")) return;
  if (key === "Escape" && part("inspector").contains(target)) {
    const rows = all("#studio-outline [data-select]");
    return (isOutline() ? rows.find((row) => row.ariaCurrent === "true") ?? rows[0] : part("canvas"))?.focus();
  }
  if (target.matches("textarea, input:not([type=checkbox])")) return; // there the keys are the browser's
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  if (arrow && target.closest("#studio-stage")) pressArrow(target, arrow);
  else if (commandFor(event) in COMMANDS) COMMANDS[commandFor(event)]();
  else return;
  event.preventDefault();
});

/**
 * Handles an arrow key: it goes from row to row in the outline, and moves the selection or the view on the canvas.
 * @param {HTMLElement} target
 * @param {number[]} direction
 */
function pressArrow(target, [across, down]) {
  if (isOutline()) {
    const rows = all(target.matches("[data-tick]") ? "[data-tick]" : "#studio-outline [data-select]");
    return rows[rows.indexOf(target) + down]?.focus();
  }
  const positions = Object.entries(isEditable ? canvas.positionsOf(selected()) : {});
  if (!positions.length) return canvas.graph.translateBy(-across * 4 * NUDGE_PX, -down * 4 * NUDGE_PX);
  move(
    Object.fromEntries(positions.map(([id, { x, y }]) => [id, { x: x + across * NUDGE_PX, y: y + down * NUDGE_PX }])),
  );
}
