/** The reply and note boxes: the workflow's draft, who is in copy, and what is kept with unsent text. */

import { all, on } from "../dom.js";
import { keep, kept } from "../drafts.js";
import { showChips } from "./chips.js";
import { resumeAt, seenSeq, setWriting } from "./seen.js";
import { newToken } from "./unsent.js";

/** @typedef {{update: object, words: string}} Following */

/**
 * @typedef {object} Writing
 * @property {{id: string, text: string, seq: number}} [draft] the workflow's draft while it is in the box, and the end
 *   of the conversation when it was last offered
 * @property {boolean} [isFromDraft] the text began as a draft, which may be gone since
 * @property {Record<string, boolean>} cc whom the person has ticked or unticked
 * @property {Record<string, string>} once by form: the token under which it acts once, until it is known to have
 * @property {Following[]} updates what saved replies have added, to be made on sending
 * @property {number} [seenSeq]
 */

export const caseId = all("#case")[0].dataset.caseId ?? "";
const NAME = `writing-${caseId}`;

/** @param {string} kind */
export const box = (kind) => /** @type {HTMLTextAreaElement} */ (document.getElementById(`${kind}-text`));
/** @param {string} kind */
export const tab = (kind) => /** @type {HTMLInputElement} */ (document.getElementById(`write-${kind}`));
const copies = () => /** @type {HTMLInputElement[]} */ (all("#recipients input:enabled"));

function lastSaid() {
  const { lastMessageSeq, lastReplySeq } = all("#composer")[0].dataset;
  return { message: Number(lastMessageSeq), reply: Number(lastReplySeq) };
}

/** @type {Writing} */
const writing = { cc: {}, once: {}, updates: [] };
/** The draft that this person has sent or discarded, which the page may show a moment longer. */
let settledDraftId = "";
let gone = "";

on("live:refreshed", "#case", () => settledDraftId = "");

const isEdited = () => box("reply").value !== "" && box("reply").value !== writing.draft?.text;

/** Takes up text that was stored, at the position that it was written at. */
export function restore() {
  if (!box("reply").value && !box("note").value) return;
  Object.assign(writing, JSON.parse(kept(NAME) ?? "{}"));
  resumeAt(writing.seenSeq);
  if (!box("reply").value) tab("note").checked = true;
}

/**
 * Tells whether this tab's text is the one that is stored. Another tab may have the same case open.
 * @param {string} kind
 */
const isStored = (kind) => kept(`${kind}-${caseId}`) === box(kind).value;

export function store() {
  if (isStored("reply") || isStored("note")) {
    const ofText = isStored("reply") ? writing : { once: writing.once };
    keep(NAME, JSON.stringify({ ...ofText, seenSeq: seenSeq() }));
  } else if (!kept(`reply-${caseId}`) && !kept(`note-${caseId}`)) keep(NAME, "");
}

function offered() {
  const [draft] = all("#draft");
  const id = draft?.dataset.draftId;
  if (!id || id === settledDraftId) return;
  const text = draft.dataset.markdown ?? "";
  return { id, text, seq: Math.max(...Object.values(lastSaid())) };
}

/** Puts the draft in the box, after anything that is typed there. */
export function takeDraft() {
  const draft = offered();
  if (!draft) return;
  const typed = box("reply").value;
  box("reply").value = typed ? `${typed}\n\n${draft.text}` : draft.text;
  if (typed) keep(`reply-${caseId}`, box("reply").value);
  Object.assign(writing, { draft, isFromDraft: true });
}

/** Lets go of the draft. Its text leaves the box, unless the person has changed it. @param {string} why */
function dropDraft(why) {
  if (!isEdited()) empty();
  gone = isEdited() ? `${why} What you typed is kept.` : why;
  writing.draft = undefined;
}

function empty() {
  if (isStored("reply")) keep(`reply-${caseId}`, "");
  box("reply").value = "";
}

function followDraft() {
  if (writing.draft?.id === offered()?.id) writing.draft = offered();
  else if (writing.draft) {
    const isWithdrawn = lastSaid().message > writing.draft.seq && lastSaid().reply <= writing.draft.seq;
    dropDraft(
      isWithdrawn
        ? "The earlier draft was withdrawn, because the customer wrote again."
        : "The draft is no longer open.",
    );
  }
  if (!writing.draft && !box("reply").value) {
    writing.isFromDraft = false;
    takeDraft();
  }
}

/** Brings the composer into step with the page and with what is typed. */
export function update() {
  const isLive = !box("reply").disabled;
  if (isLive) followDraft();
  const draftId = all("#draft")[0]?.dataset.draftId;
  const hasDraft = isLive && draftId !== undefined && [writing.draft?.id, settledDraftId].includes(draftId);
  all("#composer")[0].toggleAttribute("data-has-draft", hasDraft);
  const [notice, words] = all("#draft-gone, #draft-gone > span");
  if (words.textContent !== gone) words.textContent = gone;
  notice.hidden = !gone || !isLive;
  for (const copy of copies()) {
    copy.checked = writing.cc[copy.value] ?? (!writing.isFromDraft || "getsDrafts" in copy.dataset);
  }
  showChips(all("#reply-then")[0], writing.updates.map(({ words }) => words));
  for (const kind of ["reply", "note"]) all(`#${kind}-unsent`)[0].hidden = tab(kind).checked || !box(kind).value;
  all("#reply-form")[0].removeAttribute("data-held"); // it must follow the case, which may close, after a refusal too
  setWriting(Boolean(box("reply").value || box("note").value));
}

/** @param {Following[]} added */
export function addUpdates(added) {
  writing.updates = [...writing.updates.filter((held) => !added.some(({ words }) => words === held.words)), ...added];
}

/** @param {number} place */
export function removeUpdate(place) {
  writing.updates.splice(place, 1);
}

/** @param {HTMLInputElement} copy */
export function chooseCopy(copy) {
  writing.cc[copy.value] = copy.checked;
}

/**
 * Adds to a form's request what only this page knows.
 * @param {string} formId
 * @param {FormData} data
 */
export function complete(formId, data) {
  data.set("once", writing.once[formId] ??= newToken());
  if (formId === "reply-form") {
    if (writing.draft) data.set("draft_id", writing.draft.id);
    data.set("then", JSON.stringify(writing.updates.map(({ update }) => update)));
    data.set("cc", copies().filter((copy) => copy.checked).map((copy) => copy.value).join(", "));
  }
  store();
}

/** Starts a form afresh, once it has acted or its dialog has closed. @param {string} formId */
export function renew(formId) {
  delete writing.once[formId];
  if (formId !== "reply-form") return;
  settledDraftId = all("#draft")[0]?.dataset.draftId ?? "";
  Object.assign(writing, { draft: undefined, isFromDraft: false, cc: {} });
  startOver();
}

export function discarded() {
  settledDraftId = all("#draft")[0]?.dataset.draftId ?? "";
  if (writing.draft) dropDraft(isEdited() ? "The draft is discarded." : "");
}

/** Drops what belonged to the text that was in the reply box. */
export function startOver() {
  writing.updates = [];
  gone = "";
  all("#reply-seen")[0].replaceChildren();
}
