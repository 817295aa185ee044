// Shows, above the list, the drafts of conversations that have ended, since those have left the list.

import { findRow } from "../../core/rows.js";
import { byId, h, KeyedCache, setChildren } from "../../ui/dom.js";
import { UnsentDraft } from "../conversation/unsent.js";
import { attachmentDrafts, commentDrafts, promptDrafts } from "../core/drafts.js";

/** The form that starts an agent keeps its draft under another kind of key. */
const CONVERSATION_ID = /^[0-9a-f-]{36}$/;

export class LeftDrafts {
  #element = h("div", "left-drafts");
  /** @type {KeyedCache<UnsentDraft>} */
  #drafts = new KeyedCache();

  constructor() {
    byId("list").before(this.#element);
  }

  /** @param {DeviceState} state */
  render({ connection }) {
    const keys = new Set([promptDrafts, attachmentDrafts, commentDrafts].flatMap((drafts) => drafts.keys()));
    const ids = connection === "live" ? [...keys].filter((key) => CONVERSATION_ID.test(key)) : [];
    const ended = ids.filter((id) => (findRow(id)?.status ?? "ended") === "ended");
    setChildren(this.#element, ...ended.map((id) => this.#drafts.get(id, () => new UnsentDraft()).render(id)));
    this.#drafts.prune();
  }
}
