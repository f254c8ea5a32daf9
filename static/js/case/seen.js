/**
 * Knows how far this person has seen the conversation: every message up to there has been on their screen.
 * What arrives while they write, or behind a dialog, does not count, since their eyes are elsewhere.
 */

import { all } from "../dom.js";

// So much of a message's height must show.
const GLIMPSE_PX = 48;

const conversation = () => all("#conversation")[0];
const lastSeq = () => Number(conversation().dataset.lastSeq);
/** @param {HTMLElement} mark */
const seqOf = (mark) => Number(mark.dataset.saidSeq);
/** @param {HTMLElement} mark */
const messageOf = (mark) => /** @type {HTMLElement} */ (mark.closest(".bubble"));

let through = Number(conversation().dataset.settledSeq);
/** Later messages that have been on screen, while an earlier one has not. @type {Set<number>} */
const glimpsed = new Set();
/** The end of the conversation when they began to write. */
let writingSince = Infinity;

export const seenSeq = () => through;

/** A merge can put a later message further up the page. */
const marks = () => all("[data-said-seq]").sort((one, other) => seqOf(one) - seqOf(other));
const unseen = () => marks().filter((mark) => seqOf(mark) > through && !glimpsed.has(seqOf(mark)));

/** @param {number} seq */
export function markSeen(seq) {
  through = Math.max(through, seq);
}

/** Goes back to the position at which a stored text was written. @param {number} [seq] */
export function resumeAt(seq = through) {
  through = writingSince = seq;
}

/** @param {boolean} isWriting */
export function setWriting(isWriting) {
  writingSince = isWriting ? Math.min(writingSince, lastSeq()) : Infinity;
}

/** @param {HTMLElement} mark */
function isOnScreen(mark) {
  const [message, frame] = [messageOf(mark).getBoundingClientRect(), conversation().getBoundingClientRect()];
  const shownPx = Math.min(message.bottom, frame.bottom, innerHeight) - Math.max(message.top, frame.top, 0);
  return shownPx >= Math.min(message.height - 1, GLIMPSE_PX);
}

/** Takes in what is on screen now, and marks the rest as new. */
export function look() {
  if (!document.hidden && !document.querySelector("dialog:modal")) {
    for (const mark of unseen()) if (seqOf(mark) <= writingSince && isOnScreen(mark)) glimpsed.add(seqOf(mark));
  }
  const left = unseen();
  const joinsUp = Number(conversation().dataset.firstSeq) <= through + 1; // or some are on an earlier page
  if (joinsUp) markSeen(left.length ? seqOf(left[0]) - 1 : lastSeq());
  for (const mark of marks()) mark.hidden = !left.includes(mark);
  showNotice(all("#case.replay, #reply-text:disabled").length ? [] : left);
}

/** @param {HTMLElement[]} left */
function showNotice(left) {
  const [notice, words, show, haveRead] = all("#new-notice, #new-notice > *");
  const isNew = left.length > 0 && left.every((mark) => seqOf(mark) > writingSince);
  const messages = left.length === 1 ? "message" : "messages";
  const sentence = isNew
    ? `${left.length} new ${messages} since you began to write.`
    : `${left.length} ${messages} that you have not seen.`;
  if (left.length && words.textContent !== sentence) words.textContent = sentence;
  notice.hidden = !left.length;
  show.hidden = left.every(isOnScreen);
  haveRead.hidden = !isNew;
}

export function showFirstUnseen() {
  const [first] = unseen();
  if (!first) return;
  const message = messageOf(first);
  conversation().scrollBy(0, message.getBoundingClientRect().top - conversation().getBoundingClientRect().top);
  if (!isOnScreen(first)) message.scrollIntoView({ block: "center" });
  if (writingSince < Infinity) writingSince = lastSeq();
}

export function markNewAsRead() {
  for (const mark of unseen()) if (seqOf(mark) > writingSince) glimpsed.add(seqOf(mark));
}
