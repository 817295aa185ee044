// Lists a prompt's attachments above the composer, and offers the camera, the clipboard and files as their sources.

import { button, h, KeyedCache, setChildren, setText } from "../../ui/dom.js";
import { attachmentsOf } from "../core/drafts.js";
import { iconButton } from "../ui/controls.js";
import { toast } from "../ui/toast.js";
import { attach, detach, releaseUnusedTransfers, transfers, upload } from "./transfers.js";

const MAX_ATTACHMENTS = 10;

/** @param {AttachmentDraft} draft */
function describeProgress({ key, id }) {
  if (id) return "";
  const transfer = transfers.get(key);
  if (!transfer) return "Not uploaded. Remove it, and attach it again.";
  if (transfer.state === "preparing" || transfer.state === "uploading") return "Uploading…";
  return transfer.problem ?? "";
}

async function readClipboardImages() {
  const files = [];
  for (const item of await navigator.clipboard.read()) {
    const type = item.types.find((it) => it.startsWith("image/"));
    if (type) files.push(new File([await item.getType(type)], "pasted", { type }));
  }
  return files;
}

class AttachmentItem {
  #preview = h("img", { alt: "" });
  #name = h("b");
  #progress = h("span", { role: "status" });
  #text = h("div", "", this.#name, this.#progress);
  #element = h("li");
  #retry;
  #remove;

  /**
   * @param {string} key
   * @param {() => void} onRemove
   */
  constructor(key, onRemove) {
    this.#retry = button("Try again", "retry", () => upload(key));
    this.#remove = iconButton("Remove", "M6 6l12 12M18 6L6 18", onRemove);
  }

  /** @param {AttachmentDraft} draft */
  render(draft) {
    const { state = "unfit", previewUrl } = transfers.get(draft.key) ?? {};
    if (previewUrl && this.#preview.src !== previewUrl) this.#preview.src = previewUrl;
    setText(this.#name, draft.name);
    setText(this.#progress, describeProgress(draft));
    this.#element.className = draft.id ? "done" : state;
    setChildren(
      this.#element,
      previewUrl && this.#preview,
      this.#text,
      state === "failed" && this.#retry,
      this.#remove,
    );
    return this.#element;
  }
}

export class Tray {
  /** @type {KeyedCache<AttachmentItem>} */
  #items = new KeyedCache();
  #list = h("ul", { className: "scroll", ariaLabel: "Attachments" });
  #camera = this.#createSource("Camera", { className: "camera", accept: "image/*", capture: "environment" });
  #files = this.#createSource("Files", { className: "files", multiple: true });
  #paste = button("Clipboard", "clipboard", () => this.#pasteImages());
  #sources = h("div", "choices");
  #element = h("div", "attachments");
  #row;
  #onAdd;

  /**
   * @param {Row} row
   * @param {() => void} onAdd
   */
  constructor(row, onAdd) {
    this.#row = row;
    this.#onAdd = onAdd;
  }

  /**
   * @param {Row} row
   * @param {{ offersSources: boolean, pasted: File[] }} options
   */
  render(row, { offersSources, pasted }) {
    this.#row = row;
    if (pasted.length > 0) this.#add(pasted);
    releaseUnusedTransfers();
    const items = attachmentsOf(row).map((draft) => {
      const create = () => new AttachmentItem(draft.key, () => detach(this.#row, draft.key));
      return this.#items.get(draft.key, create).render(draft);
    });
    this.#items.prune();
    setChildren(this.#list, ...items);
    const takesImages = row.control.actions.includes("attach_image");
    // A browser offers the clipboard only over HTTPS.
    const canPaste = takesImages && Boolean(navigator.clipboard?.read);
    setChildren(this.#sources, takesImages && this.#camera, canPaste && this.#paste, this.#files);
    setChildren(this.#element, items.length > 0 && this.#list, offersSources && this.#sources);
    return this.#element.firstChild ? this.#element : null;
  }

  /** @param {File[]} files */
  #add(files) {
    if (attachmentsOf(this.#row).length + files.length > MAX_ATTACHMENTS) {
      return toast.show(`A prompt takes at most ${MAX_ATTACHMENTS} attachments. Choose fewer.`);
    }
    this.#onAdd();
    for (const file of files) attach(this.#row, file);
  }

  /**
   * @param {string} label
   * @param {Partial<HTMLInputElement>} properties
   */
  #createSource(label, { capture, ...properties }) {
    const input = h("input", { ...properties, type: "file", hidden: true });
    // Only phones have this as a property.
    if (capture) input.setAttribute("capture", capture);
    input.addEventListener("change", () => {
      this.#add([...(input.files ?? [])]);
      // Choosing the same file again must count as a change.
      input.value = "";
    });
    return h(
      "span",
      "",
      button(label, "", () => input.click()),
      input,
    );
  }

  async #pasteImages() {
    const files = await readClipboardImages().catch(() => null);
    if (!files) return toast.show("The browser did not let the page read the clipboard.");
    if (files.length === 0) return toast.show("The clipboard has no image.");
    this.#add(files);
  }
}
