/** Dragging over the canvas with Shift selects the nodes inside. */

import { graph } from "./canvas.js";
import { part } from "./page.js";

/** @param {(handles: string[]) => void} select */
export function listen(select) {
  const band = part("lasso");
  part("stage").addEventListener("mousedown", (start) => {
    if (!(start.target instanceof Element) || !start.target.closest("#studio-canvas")) return;
    part("canvas").focus({ preventScroll: true });
    if (!start.shiftKey || start.target.closest(".x6-cell")) return;
    start.stopPropagation(); // or the canvas would pan
    start.preventDefault();
    const areaTo = (/** @type {MouseEvent} */ { clientX, clientY }) => ({
      x: Math.min(start.clientX, clientX),
      y: Math.min(start.clientY, clientY),
      width: Math.abs(clientX - start.clientX),
      height: Math.abs(clientY - start.clientY),
    });
    const drag = new AbortController();
    addEventListener("mousemove", (event) => {
      const { x, y, width, height } = areaTo(event);
      Object.assign(band.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
      band.hidden = false;
    }, { signal: drag.signal });
    addEventListener("mouseup", (event) => {
      drag.abort();
      band.hidden = true;
      /** @type {{id: string}[]} */
      const inside = graph.getNodesInArea(graph.clientToLocal(areaTo(event)));
      select(inside.map(({ id }) => id));
    }, { signal: drag.signal });
  }, { capture: true });
}
