// Elements for the sidecar's Markdown tree. A peer could send any tree, so tags and links are checked again.

/** @import { MarkdownNode } from "../types.js" */
import { h, inert } from "../ui/dom.js";

const TAGS = new Set("p blockquote ul li tr th td em strong del code br hr".split(" "));
/** A bare address, without the punctuation of the sentence around it. Brackets count only in pairs. */
const ADDRESS = /(\bhttps?:\/\/(?:[\p{L}\p{N}\-._~:/?#@!$&*+,;=%]|\([\w.,%-]*\))*(?:[\p{L}\p{N}/=_-]|\([\w.,%-]*\)))/u;

/** @param {string} href */
const linkTo = (href) => Object.assign(h("a"), { href, title: inert(href), target: "_blank", rel: "noreferrer" });

/**
 * @param {Exclude<MarkdownNode, string>} node
 * @returns {HTMLElement}
 */
function shell(node) {
  if (node.tag === "heading") return h("h2");
  // This scrolls sideways, which a keyboard must be able to do too.
  if (node.tag === "pre") return Object.assign(h("pre"), { tabIndex: 0 });
  if (node.tag === "table") return h("table");
  if (node.tag === "ol") return Object.assign(h("ol"), { start: node.start ?? 1 });
  if (node.tag === "a" && node.href && /^https?:\/\//.test(node.href)) return linkTo(node.href);
  return document.createElement(TAGS.has(node.tag) ? node.tag : "span");
}

/**
 * Plain text, with a link for each address in it.
 * @param {string} text
 */
export function withLinks(text) {
  const linked = (/** @type {string} */ address) => Object.assign(linkTo(address), { textContent: address });
  return inert(text)
    .split(ADDRESS)
    .map((part, index) => (index % 2 ? linked(part) : part));
}

/**
 * @param {HTMLElement} parent
 * @param {MarkdownNode[]} nodes
 * @param {boolean} [findsLinks] False within a link or a block of code.
 */
export function appendMarkdown(parent, nodes, findsLinks = true) {
  let text = "";
  for (const [index, node] of nodes.entries()) {
    if (typeof node !== "string") {
      const element = appendMarkdown(shell(node), node.children, findsLinks && node.tag !== "a" && node.tag !== "pre");
      parent.append(node.tag === "table" ? Object.assign(h("div", "table", element), { tabIndex: 0 }) : element);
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
