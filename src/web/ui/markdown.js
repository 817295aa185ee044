// Builds elements from the sidecar's Markdown tree. A peer could send any tree, so tags and links are checked again.

import { h } from "./dom.js";
import { inert } from "./text.js";

const TAGS = new Set("p blockquote ul li table tr th td em strong del code br hr".split(" "));
/** This matches an address without the punctuation of the sentence around it. Brackets count only in pairs. */
const BARE_URL = /(\bhttps?:\/\/(?:[\p{L}\p{N}\-._~:/?#@!$&*+,;=%]|\([\w.,%-]*\))*(?:[\p{L}\p{N}/=_-]|\([\w.,%-]*\)))/u;

/** @type {(href: string, text?: string) => HTMLElement} */
const externalLink = (href, text) => h("a", { href, title: inert(href), target: "_blank", rel: "noreferrer" }, text);

/**
 * @param {Exclude<MarkdownNode, string>} node
 * @returns {HTMLElement}
 */
function createElement(node) {
  if (node.tag === "heading") return h("h2");
  // This scrolls sideways, which a keyboard must be able to do too.
  if (node.tag === "pre") return h("pre", { tabIndex: 0 });
  if (node.tag === "ol") return h("ol", { start: node.start ?? 1 });
  if (node.tag === "a" && node.href && /^https?:\/\//.test(node.href)) return externalLink(node.href);
  return document.createElement(TAGS.has(node.tag) ? node.tag : "span");
}

/** @param {string} text Each address in it becomes a link. */
export function withLinks(text) {
  return inert(text)
    .split(BARE_URL)
    .map((part, index) => (index % 2 ? externalLink(part, part) : part));
}

/**
 * @param {HTMLElement} parent
 * @param {MarkdownNode[]} nodes
 * @param {boolean} [findsLinks] This is false within a link or a block of code.
 */
export function appendMarkdown(parent, nodes, findsLinks = true) {
  let text = "";
  for (const [index, node] of nodes.entries()) {
    if (typeof node !== "string") {
      const element = appendMarkdown(
        createElement(node),
        node.children,
        findsLinks && node.tag !== "a" && node.tag !== "pre",
      );
      parent.append(node.tag === "table" ? h("div", { className: "table", tabIndex: 0 }, element) : element);
      continue;
    }
    // The parser splits text at each character that might have been a mark, which an address may hold.
    text += node;
    if (typeof nodes[index + 1] === "string") continue;
    parent.append(...(findsLinks ? withLinks(text) : [inert(text)]));
    text = "";
  }
  return parent;
}
