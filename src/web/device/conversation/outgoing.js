// Prompts that are not in the transcript yet, and the receipts of acts that have no card.

/** @import { Row } from "../../types.js" */
/** @import { Act } from "../types.js" */
import { arrange, h, Kept, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/labels.js";
import { actsOf, forget, NEWS_MS, perform } from "../core/acts.js";
import { obstacleTo } from "../core/permissions.js";
import { styledButton } from "../ui/controls.js";
import { receiptOf } from "../ui/receipt.js";
import { steadyButton } from "../ui/tap-guard.js";
import { hasCard } from "../core/requests.js";

/** @type {Kept<HTMLElement>} */
const kept = new Kept();

/**
 * @param {Row} row
 * @param {Row["queued_prompts"][number]} prompt
 */
function queuedBubble(row, { command_id: id, text, clipped, held }) {
  const element = kept.get(`queued ${id}`, () => {
    const cancel = () => perform("prompt.cancel", { target: row.id, prompt_command_id: id });
    const foot = h("div", "receipt queued", h("span"), steadyButton("Cancel", "quiet cancel", cancel));
    return h("div", "outgoing", h("p", "bubble plain", text, clipped && "…"), foot);
  });
  const acts = actsOf(row);
  const note = acts.find((act) => act.id === id)?.note;
  const isCancelling = acts.some((act) => act.params.prompt_command_id === id && act.state !== "dropped");
  const [words, cancel] = element.children[1].children;
  setText(words, held ? "Held since the stop, until you send again" : `Queued${note ? `. ${sentence(note)}` : ""}`);
  cancel.toggleAttribute("hidden", isCancelling || obstacleTo(row, "kill") !== "");
  return element;
}

/**
 * @param {Act} act
 * @param {(text: string) => void} takeBack
 */
function actBubble(act, takeBack) {
  const receipt = receiptOf(act, "dock");
  const { text } = act.params;
  if (!text || act.state === "applied") return receipt;
  const bubble = kept.get(`text ${act.id}`, () => h("p", "bubble plain", text));
  const edit = kept.get(`edit ${act.id}`, () =>
    styledButton("Edit", "edit", () => {
      forget(act);
      takeBack(text);
    }),
  );
  // Only what is known not to have happened may be sent under a new id.
  if (act.state === "dropped" && !edit.isConnected) receipt.append(edit);
  const element = kept.get(`act ${act.id}`, () => h("div", "outgoing"));
  arrange(element, [bubble, receipt]);
  return element;
}

/**
 * @param {Row} row
 * @param {Act} act
 */
function isShown(row, act) {
  if (hasCard(row, act)) return false;
  if (row.queued_prompts.some((prompt) => prompt.command_id === act.id)) return false;
  if (act.state === "queued") return act.method === "agent.run" && Boolean(act.params.text) && !row.turn;
  if (act.state !== "applied" || act.note) return true;
  return !act.params.request_id && Date.now() - act.changedAt < NEWS_MS;
}

/**
 * @param {Row} row
 * @param {(text: string) => void} takeBack
 */
export function outgoingOf(row, takeBack) {
  const acts = actsOf(row).filter((act) => isShown(row, act));
  const elements = [
    ...row.queued_prompts.map((prompt) => queuedBubble(row, prompt)),
    ...acts.map((act) => actBubble(act, takeBack)),
  ];
  kept.sweep();
  return elements;
}
