// The styles of a part that is loaded on demand.

import { h } from "./ui/dom.js";

/** @param {string} href */
export function addStyles(href) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(h("link"), { rel: "stylesheet", href, onload, onerror }));
  });
}
