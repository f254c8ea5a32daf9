/** Holds the one stream that all of a browser's tabs share: over HTTP/1.1 it has only six connections for a server. */

import { follow } from "./stream.js";

/** @type {Set<MessagePort>} */
const tabs = new Set();
/** @type {import("./stream.js").News | undefined} */
let latest;
let latestAtMs = 0;
let stop = follow(tell);

/** @param {import("./stream.js").News} news */
function tell(news) {
  latest = news;
  latestAtMs = Date.now();
  for (const tab of tabs) tab.postMessage(news);
}

addEventListener("connect", (event) => {
  const [tab] = /** @type {MessageEvent} */ (event).ports;
  tab.onmessage = ({ data }) => {
    if (data === "leave") return tabs.delete(tab);
    tabs.add(tab);
    if (latest && latest.viewer !== data.viewer) {
      // A page has just loaded, so the server is back or someone else has signed in.
      stop();
      latest = undefined;
      stop = follow(tell);
    } else if (latest && latestAtMs >= data.sinceMs) tab.postMessage(latest);
  };
});
