// Elements for the sidecar's Markdown tree. A peer could send any tree, so tags and links are checked again.

/** @import { MarkdownNode } from "./types.js" */
import { h, inert } from "./dom.js";

const TAGS = new Set("p blockquote ul li tr th td em strong del code br hr".split(" "));

/**
 * @param {Exclude<MarkdownNode, string>} node
 * @returns {HTMLElement}
 */
function shell(node) {
  if (node.tag === "heading") return h("h2");
  // These scroll sideways, which a keyboard must be able to do too.
  if (node.tag === "pre" || node.tag === "table") return Object.assign(h(node.tag), { tabIndex: 0 });
  if (node.tag === "ol") return Object.assign(h("ol"), { start: node.start ?? 1 });
  if (node.tag === "a" && node.href && /^https?:\/\//.test(node.href)) {
    return Object.assign(h("a"), { href: node.href, title: inert(node.href), target: "_blank", rel: "noreferrer" });
  }
  return document.createElement(TAGS.has(node.tag) ? node.tag : "span");
}

/**
 * @param {HTMLElement} parent
 * @param {MarkdownNode[]} nodes
 */
export function appendMarkdown(parent, nodes) {
  for (const node of nodes) {
    parent.append(typeof node === "string" ? inert(node) : appendMarkdown(shell(node), node.children));
  }
  return parent;
}
