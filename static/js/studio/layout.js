/** Where nodes go: all of them, by dagre, or one more among the rest. */

import { NODE } from "./page.js";

/** @typedef {import("./page.js").Point} Point */

const GAP = { across: 100, down: 56 };

/**
 * @param {import("./page.js").Drawing} drawing
 * @returns {Record<string, Point>}
 */
export function laidOut({ boxes, arrows }) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", ranksep: GAP.across, nodesep: GAP.down });
  // dagre breaks each loop at the edge that leads back to where it began, so it begins at the root.
  for (const box of boxes.toSorted((a, b) => Number(b.is_root) - Number(a.is_root))) graph.setNode(box.id, { ...NODE });
  for (const { source, target } of arrows) if (source !== target) graph.setEdge(source, target, {});
  dagre.layout(graph);
  return Object.fromEntries(boxes.map(({ id }) => {
    const { x, y } = graph.node(id);
    return [id, { x: Math.round(x - NODE.width / 2), y: Math.round(y - NODE.height / 2) }];
  }));
}

/**
 * To the right of a node, or lower down until there is room.
 * @param {Point[]} taken
 * @param {Point} [after]
 */
export function freePlace(taken, after) {
  const place = after ? { x: after.x + NODE.width + GAP.across, y: after.y } : { x: 0, y: 0 };
  const overlaps = (/** @type {Point} */ other) =>
    Math.abs(other.x - place.x) < NODE.width + 20 && Math.abs(other.y - place.y) < NODE.height + 20;
  while (taken.some(overlaps)) place.y += NODE.height + GAP.down;
  return place;
}
