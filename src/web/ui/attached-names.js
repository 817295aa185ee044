// Shows what was attached to a prompt.

import { h } from "./dom.js";

/** @param {{ name: string, image?: boolean }[]} [attachments] */
export function attachedNames(attachments = []) {
  const names = attachments.map(({ name, image }) => h("span", "", `${image ? "Image" : "File"}: ${name}`));
  return names.length > 0 && h("span", "attached", ...names);
}
