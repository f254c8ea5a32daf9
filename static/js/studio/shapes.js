/** How a node and an edge are drawn. Their colours are in studio.css. */

import { isEditable, NODE, root } from "./page.js";

/** @typedef {import("./page.js").Point} Point */

const { width: W, height: H } = NODE;
const measure = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/**
 * @param {string} tagName
 * @param {string} selector also its class
 * @param {Record<string, string | number>} attrs
 */
const piece = (tagName, selector, attrs) => ({ tagName, selector, className: selector, attrs });

/**
 * SVG text does not wrap or cut itself.
 * @param {string} text
 * @param {number} widthPx
 * @param {string} font
 */
function cut(text, widthPx, font) {
  measure.font = `${font} "Inter Variable", system-ui, sans-serif`;
  const letters = [...text];
  if (measure.measureText(text).width <= widthPx) return text;
  while (measure.measureText(`${letters.join("")}…`).width > widthPx) letters.pop();
  return `${letters.join("").trimEnd()}…`;
}

/** @param {import("./page.js").Box} box */
export function nodeMarkup(box) {
  const text = (/** @type {string} */ name, /** @type {string} */ textContent, /** @type {Point} */ at) => ({
    ...piece("text", name, at),
    textContent,
  });
  const children = [
    { tagName: "title", textContent: box.title },
    piece("rect", "frame", { width: W, height: H, rx: 10 }),
    piece("rect", "chip", { x: 10, y: 12, width: 32, height: 32, rx: 8 }),
    piece("use", "glyph", { href: `${root.dataset.icons}#${box.icon}`, x: 17, y: 19, width: 18, height: 18 }),
    text("name", cut(box.title, W - 62, "600 14px"), { x: 52, y: 25 }),
    text("about", cut(box.summary, W - 62, "12px"), { x: 52, y: 42 }),
    box.is_root && text("start", "Start", { x: 4, y: -7 }),
    box.issues && piece("circle", "alert", { cx: W - 4, cy: 2, r: 10 }),
    box.issues && text("alert-count", String(box.issues), { x: W - 4, y: 6 }),
    isEditable && !box.is_end && piece("circle", "port", { cx: W, cy: H / 2, r: 7, magnet: "true" }),
  ];
  const className = `box tone-${box.tone}${box.issues ? " has-issues" : ""}`;
  return [{ tagName: "g", className: className.split(" "), children: children.filter(Boolean) }];
}

/** @param {import("./page.js").Arrow} [arrow] none while one is being dragged */
export function edgeLook(arrow) {
  const kinds = `${arrow?.is_manual ? " manual" : ""}${arrow?.issues ? " has-issues" : ""}`;
  const lines = [`${arrow?.issues ? "⚠ " : ""}${cut(arrow?.label ?? "", 110, "500 12px")}`, arrow?.note].filter(
    Boolean,
  );
  const label = {
    markup: lines.map((textContent, place) => ({
      tagName: "text",
      className: `${place ? "edge-note" : "edge-key"}${kinds}`.split(" "),
      attrs: { y: place ? 15 : -6 },
      textContent,
    })),
  };
  return {
    markup: [piece("path", "reach", {}), { tagName: "path", selector: "wire", className: `wire${kinds}`.split(" ") }],
    attrs: { reach: { connection: true }, wire: { connection: true, targetMarker: { name: "block", size: 9 } } },
    labels: lines.length ? [{ ...label, position: 0.5 }] : [],
    defaultLabel: { markup: [], attrs: {} },
  };
}

/**
 * Forward edges run from side to side. Those that lead back swing above or below, clear of the forward ones.
 * @param {Point} from the top left of a node
 * @param {Point} to
 * @param {number} lane tells apart edges between the same two nodes
 */
function curve(from, to, lane) {
  const [dx, dy, apart] = [to.x - from.x, to.y - from.y, lane * 44];
  if (dx >= W + 20) {
    const [x1, y1, x2, y2] = [from.x + W, from.y + H / 2, to.x, to.y + H / 2];
    return [x1, y1, (x1 + x2) / 2, y1 + apart, (x1 + x2) / 2, y2 + apart, x2, y2];
  }
  if (Math.abs(dx) < W + 20 && Math.abs(dy) > H + 16) {
    const across = W * (dy > 0 ? 0.35 : 0.65);
    const [x1, y1, x2, y2] = [from.x + across, from.y + (dy > 0 ? H : 0), to.x + across, to.y + (dy > 0 ? 0 : H)];
    return [x1, y1, x1 + apart * 2, (y1 + y2) / 2, x2 + apart * 2, (y1 + y2) / 2, x2, y2];
  }
  const side = dy > H / 2 ? 0 : H;
  const swing = 44 + apart + Math.min(Math.abs(dx) / 16, 48);
  const far = side ? Math.max(from.y, to.y) + H + swing : Math.min(from.y, to.y) - swing;
  const [x1, x2] = [from.x + W * 0.25, to.x + W * 0.8];
  return [x1, from.y + side, x1, far, x2, far, x2, to.y + side];
}

X6.Graph.registerConnector(
  "flow",
  /** @type {(start: Point, end: Point, points: Point[], options: unknown, view: any) => string} */
  ((_start, end, _points, _options, { cell }) => {
    const [from, to] = [cell.getSourceCell()?.position(), cell.getTargetCell()?.position()];
    if (!from) return "M 0 0";
    if (!to) return `M ${from.x + W} ${from.y + H / 2} L ${end.x} ${end.y}`;
    const [x, y, ...rest] = curve(from, to, cell.getData()?.lane ?? 0);
    return `M ${x} ${y} C ${rest.join(" ")}`;
  }),
);
