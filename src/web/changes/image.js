// Shows one side of a changed image.

import { h, setText } from "../ui/dom.js";
import { joinParts } from "../ui/text.js";

/** @param {number} bytes */
const describeSize = (bytes) =>
  bytes < 1000 ? `${bytes}\u00a0bytes` : `${Math.round(bytes / 1000).toLocaleString("en")}\u00a0KB`;

/** @type {(blob: Blob, side: "old" | "new") => HTMLElement} */
export function imageFigure(blob, side) {
  const name = side === "old" ? "Before" : "After";
  const caption = h("figcaption", "muted", name);
  const image = h("img", { alt: `The image ${name.toLowerCase()} the change`, src: URL.createObjectURL(blob) });
  const finish = (/** @type {string} */ fact) => {
    URL.revokeObjectURL(image.src);
    setText(caption, joinParts(name, fact, describeSize(blob.size)));
  };
  image.onload = () => finish(`${image.naturalWidth} × ${image.naturalHeight}`);
  image.onerror = () => {
    image.hidden = true;
    finish("this browser cannot show it");
  };
  return h("figure", side, caption, image);
}
