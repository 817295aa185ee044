// How one conversation looks in a list.

/** @import { Row } from "../types.js" */
import { age } from "../core/clock.js";
import { fill, h } from "./dom.js";
import { slots } from "../slots.js";
import { environmentOf } from "../core/store.js";
import {
  capital,
  failureOf,
  isUnconfirmed,
  joined,
  lastKnown,
  nameOf,
  stateOf,
  titleOf,
  waitOf,
  withoutMarks,
} from "./labels.js";

/**
 * A word and a shape for each state, so that none depends on colour.
 * @param {string} state
 */
export const badge = (state) => h("span", `badge ${state}`, capital(state));

/**
 * An agent that has not started has no status, and its phase says why.
 * @param {Row} row
 */
export function badgeOf(row) {
  const state = stateOf(row);
  return badge(state === "unknown" && (row.phase === "queued" || row.phase === "starting") ? row.phase : state);
}

/** @param {Row} row */
export function waitLine(row) {
  const wait = waitOf(row);
  if (!wait) return null;
  const text = wait.text && h(wait.isCode ? "code" : "span", "", wait.text);
  return h("p", "wait", h("b", "", wait.label, text && ": "), text);
}

/** @param {Row} row */
export function failureLine(row) {
  const failure = failureOf(row);
  return failure ? h("p", "failure", failure) : null;
}

export class RowLink {
  link = h("a");
  item = h("li", "", this.link);
  /** @type {unknown[]} What it was last drawn from. Most events change one row of many. */
  #drawn = [];

  /**
   * @param {Row} row
   * @param {{ href: string, isOpen: boolean, namesEnvironment: boolean, excerpt?: HTMLElement }} options
   */
  draw(row, { href, isOpen, namesEnvironment, excerpt }) {
    const state = stateOf(row);
    const environment = namesEnvironment && environmentOf(row);
    const doubt = lastKnown(row);
    const facts = slots.rowFacts?.(row);
    const inputs = [row, state, href, isOpen, environment && nameOf(environment), excerpt, facts];
    if (inputs.every((input, index) => input === this.#drawn[index])) return this.item;
    this.#drawn = inputs;
    const about = joined(
      row.provider,
      // Doubts come before places, since the end of the line may be cut.
      row.owner.kind === "contested" && "contested",
      isUnconfirmed(row) && "unconfirmed",
      row.background_work && "background work",
      facts,
      environment && nameOf(environment),
      row.locations[0]?.workspace_label ?? row.cwd?.split(/[\\/]/).pop(),
    );
    const when = doubt ? h("span", "", "observed ", age(row.observed_at)) : age(row.status_changed_at);
    this.link.className = `row ${state}`;
    this.link.href = href;
    this.link.dataset.id = row.id;
    this.link.ariaCurrent = isOpen ? "true" : null;
    fill(
      this.link,
      h("bdi", "title", titleOf(row)),
      excerpt ??
        waitLine(row) ??
        failureLine(row) ??
        (!doubt && row.last_message && h("p", "excerpt", withoutMarks(row.last_message))),
      doubt && h("p", "doubt", capital(doubt)),
      h("div", "bar muted", badgeOf(row), h("span", "about", about), !excerpt && when),
    );
    return this.item;
  }
}
