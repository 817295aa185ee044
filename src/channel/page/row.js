// How one conversation looks in a list.

/** @import { Row } from "./types.js" */
import { age } from "./clock.js";
import { fill, h } from "./dom.js";
import { environmentOf } from "./store.js";
import { capital, joined, lastKnown, nameOf, stateOf, titleOf, waitOf } from "./words.js";

/**
 * A word and a shape for each state, so that none depends on colour.
 * @param {string} state
 */
export const badge = (state) => h("span", `badge ${state}`, capital(state));

/** @param {Row} row */
export function waitLine(row) {
  const wait = waitOf(row);
  if (!wait) return null;
  const text = wait.text && h(wait.isCode ? "code" : "span", "", wait.text);
  return h("p", "wait", h("b", "", wait.label, text && ": "), text);
}

export class RowLink {
  link = h("a");
  item = h("li", "", this.link);

  /**
   * @param {Row} row
   * @param {{ href: string, isOpen: boolean, namesEnvironment: boolean, excerpt?: HTMLElement }} options
   */
  draw(row, { href, isOpen, namesEnvironment, excerpt }) {
    const state = stateOf(row);
    const environment = namesEnvironment && environmentOf(row);
    const doubt = lastKnown(row);
    const about = joined(
      row.provider,
      environment && nameOf(environment),
      row.locations[0]?.workspace_label ?? row.cwd?.split(/[\\/]/).pop(),
      row.background_work && "background work",
      row.status_source === "herdr" && !row.status_confirmed && state !== "ended" && "unconfirmed",
      row.owner.kind === "contested" && "contested",
    );
    const verb = state === "ended" ? "ended " : "changed ";
    const when = h("span", "", doubt ? "observed " : verb, age(doubt ? row.observed_at : row.status_changed_at));
    this.link.className = `row ${state}`;
    this.link.href = href;
    this.link.dataset.id = row.id;
    this.link.ariaCurrent = isOpen ? "true" : null;
    fill(
      this.link,
      h("div", "bar", h("bdi", "title", titleOf(row)), badge(state)),
      excerpt ?? waitLine(row) ?? (!doubt && row.last_message && h("p", "excerpt", row.last_message)),
      doubt && h("p", "doubt", capital(doubt)),
      h("div", "bar muted", h("span", "about", about), when),
    );
    return this.item;
  }
}
