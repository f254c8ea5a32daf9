/** Draws what the server describes, on X6, and tells what is dragged, connected and clicked. */

import { isEditable, NODE, part } from "./page.js";
import { selected, toggled } from "./selection.js";
import { edgeLook, nodeMarkup } from "./shapes.js";

/**
 * @typedef {import("./page.js").Point} Point
 * @typedef {{select: (handles: string[]) => void, edit: (edit: import("./page.js").Edit) => void}} Actions
 */

const ZOOM = { min: 0.05, distant: 0.2, legible: 0.6, max: 2 };

X6.Config.autoInsertCSS = false;

export const graph = new X6.Graph({
  container: part("canvas"),
  autoResize: true,
  async: false,
  grid: { size: 4, visible: false },
  panning: true,
  scaling: ZOOM,
  mousewheel: { enabled: true, factor: 1.1, minScale: ZOOM.min, maxScale: ZOOM.max },
  moveThreshold: 2,
  clickThreshold: 2,
  interacting: { nodeMovable: isEditable, magnetConnectable: isEditable, edgeMovable: false, edgeLabelMovable: false },
  highlighting: { default: { name: "className", args: { className: "is-target" } } },
  connecting: {
    connector: "flow",
    connectionPoint: "anchor",
    allowBlank: false,
    allowEdge: false,
    allowLoop: false,
    createEdge: () => graph.createEdge({ shape: "plain-edge", ...edgeLook() }),
  },
});
graph.translate(48, 56); // the first node of a blank graph is at the origin, and needs room around it
X6.Graph.registerNode("plain-node", { inherit: X6.Node, ...NODE });
X6.Graph.registerEdge("plain-edge", { inherit: X6.Edge });

/** @type {Map<string, string>} each cell as it was last described, so that only what changed is drawn again */
let drawn = new Map();
let isDragging = false;

/** @param {import("./page.js").Drawing} drawing */
export function draw({ boxes, positions, arrows }) {
  const routed = arrows.map((arrow) => ({ ...arrow, ends: [positions[arrow.source], positions[arrow.target]] }));
  const described = new Map([...boxes, ...routed].map((cell) => [cell.id, JSON.stringify(cell)]));
  for (const [id, was] of drawn) {
    if (!described.has(id) || (was !== described.get(id) && id.startsWith("edge:"))) graph.getCellById(id)?.remove();
  }
  for (const box of boxes) {
    const [node, { x, y }] = [graph.getCellById(box.id), positions[box.id]];
    if (!node) graph.addNode({ id: box.id, shape: "plain-node", x, y, markup: nodeMarkup(box), zIndex: 2 });
    else if (drawn.get(box.id) !== described.get(box.id)) node.setMarkup(nodeMarkup(box));
    if (node && !isDragging) node.position(x, y);
  }
  for (const arrow of routed.filter(({ id }) => !graph.hasCell(id))) {
    const { id, source, target, points, ends } = arrow;
    graph.addEdge({ id, shape: "plain-edge", source, target, data: { points, ends }, zIndex: 1, ...edgeLook(arrow) });
  }
  drawn = described;
}

export function showSelection() {
  const chosen = new Set(selected());
  for (const id of drawn.keys()) graph.findViewByCell(id)?.container.classList.toggle("is-selected", chosen.has(id));
}

/** @returns {Record<string, Point>} */
export function positionsOf(handles = [...drawn.keys()]) {
  const nodes = handles.map((id) => graph.getCellById(id)).filter((cell) => cell?.isNode());
  return Object.fromEntries(nodes.map((node) => [node.id, node.position()]));
}

/** @param {Record<string, Point>} positions */
export function place(positions) {
  for (const [id, { x, y }] of Object.entries(positions)) graph.getCellById(id)?.position(x, y);
}

export function fit() {
  if (!drawn.size || !part("canvas").clientWidth) return;
  graph.resize(part("stage").clientWidth, part("stage").clientHeight); // the list of issues may have just grown
  graph.zoomToRect(graph.getAllCellsBBox().inflate(0, 56), { padding: 28, maxScale: 1, minScale: ZOOM.min });
}

/**
 * Shows the whole graph if it can be read at that size, and otherwise the part around its first node.
 * @param {import("./page.js").Box} [first]
 */
export function fitLegibly(first) {
  fit();
  if (!first || graph.zoom() >= ZOOM.legible) return;
  graph.zoomTo(ZOOM.legible);
  const [whole, sight] = [graph.getAllCellsBBox().inflate(56), graph.getGraphArea()];
  // The view's middle stays where the view is filled by the graph.
  const middles = whole.inflate(-Math.min(sight.width, whole.width) / 2, -Math.min(sight.height, whole.height) / 2);
  const { x, y } = graph.getCellById(first.id).getBBox().center.adhereToRect(middles);
  graph.centerPoint(x, y);
}

/** @param {string} handle brought into sight, large enough to read, if it is not so already */
export function reveal(handle) {
  const cell = graph.getCellById(handle);
  if (!cell || !part("canvas").clientWidth) return;
  const box = (cell.isNode() ? cell : cell.getSourceCell()).getBBox();
  if (graph.getGraphArea().containsRect(box) && graph.zoom() >= 0.4) return;
  fit();
  if (graph.zoom() >= 0.5) return;
  graph.zoomTo(0.8);
  graph.centerPoint(box.center.x, box.center.y);
}

/**
 * Hides what is out of sight until a drag ends, since each move repaints the whole drawing.
 * @param {boolean} now
 */
function setDragging(now) {
  isDragging = now;
  const sight = graph.getGraphArea().inflate(NODE.width);
  for (const id of drawn.keys()) {
    const cell = graph.getCellById(id);
    const area = cell.isNode() ? cell.getBBox() : cell.getSourceCell().getBBox().union(cell.getTargetCell().getBBox());
    const isUnseen = now && !selected().includes(id) && !sight.isIntersectWithRect(area);
    graph.findViewByCell(id)?.container.classList.toggle("is-unseen", isUnseen);
  }
}

graph.on("scale", () => part("canvas").classList.toggle("is-distant", graph.zoom() < ZOOM.distant));

/** @param {Actions} actions */
export function listen({ select, edit }) {
  /** @type {(name: string, handle: (event: any) => unknown) => void} */
  const when = (name, handle) => graph.on(name, handle);
  const movingWith = (/** @type {string} */ id) => selected().includes(id) ? selected() : [id];

  when("cell:click", ({ cell, e }) => select(e.shiftKey || e.ctrlKey || e.metaKey ? toggled(cell.id) : [cell.id]));
  when("blank:click", () => select([]));
  when("node:change:position", ({ node, current, previous, options }) => {
    if (!options.ui) return;
    if (!isDragging) setDragging(true);
    const others = movingWith(node.id).filter((id) => id !== node.id && id.startsWith("node:"));
    for (const id of others) graph.getCellById(id)?.translate(current.x - previous.x, current.y - previous.y);
  });
  when("node:moved", ({ node }) => {
    setDragging(false);
    edit({ op: "move", positions: positionsOf(movingWith(node.id)) });
  });
  when("edge:connected", ({ edge }) => {
    edit({ op: "connect", targets: [edge.getSourceCellId(), edge.getTargetCellId()] });
    setTimeout(() => edge.remove()); // the server's edge takes its place
  });
}
