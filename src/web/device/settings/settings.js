// This device's notifications, and the paired devices.

/** @import { Device, Push } from "../types.js" */
import { age } from "../../core/clock.js";
import { connect } from "../../core/connection.js";
import { fill, h, setText } from "../../ui/dom.js";
import { onChange } from "../../core/store.js";
import { sentence } from "../../ui/labels.js";
import { callDevice, self } from "../core/api.js";
import { styledButton } from "../ui/controls.js";
import { pushObstacle, subscribe, subscription, unsubscribe } from "../core/push.js";
import { confirmSheet, showSheet } from "../ui/sheet.js";

/**
 * @param {string} name
 * @param {string} label
 * @param {string} about
 * @param {(isOn: boolean) => Promise<unknown>} set
 */
function toggle(name, label, about, set) {
  const input = Object.assign(h("input"), { type: "checkbox", role: "switch", name });
  input.addEventListener("change", () => attempt(() => set(input.checked)));
  return { input, element: h("label", "setting", h("span", "", label, h("span", "muted", about)), input) };
}

const on = toggle("notify", "Notify this device", "When a request waits, or a long turn ends", (isOn) =>
  isOn ? subscribe() : unsubscribe(),
);
const mute = toggle("mute", "Mute", "Send nothing for now", (muted) => callDevice("push.set", { muted }));
const hide = toggle("hide", "Hide content", "No titles or commands on the lock screen", (isOn) =>
  callDevice("push.set", { hide_content: isOn }),
);
const test = styledButton("Send a test", "test", () => attempt(sendTest));
const unpair = styledButton("Unpair this device…", "unpair", () => {
  const leave = () => attempt(() => callDevice("device.unpair").then(() => void connect()));
  confirmSheet("Unpair this device?", "It will need a new code. Its queued prompts are dropped.", "Unpair", leave);
});
const advice = h("p", "advice");
const outcome = Object.assign(h("p", "outcome"), { role: "status" });
const refusal = h("div");
const devices = h("ul", "devices");
const controls = h(
  "fieldset",
  "fields",
  h("h2", "", "Notifications"),
  advice,
  h("div", "panel", on.element, mute.element, hide.element),
  test,
  outcome,
  refusal,
  h("h2", "", "Devices"),
  devices,
  h("p", "muted", "To remove another, type ", h("code", "", "herdr-spyglass devices revoke ID"), " where herdr runs."),
  unpair,
);
/** @type {?HTMLDialogElement} */
let sheet = null;
/** @type {string | undefined} The browser's own, which it may have dropped or changed unasked. */
let endpoint;
let isBusy = false;

async function sendTest() {
  const before = self.state?.push.last_refusal?.at;
  await callDevice("push.test");
  const after = self.state?.push.last_refusal?.at;
  if (!after || after === before) setText(outcome, "A test was sent. It should appear in a moment.");
}

/** @param {() => Promise<unknown>} change */
async function attempt(change) {
  isBusy = true;
  setText(outcome, "");
  try {
    await change();
    endpoint = (await subscription())?.endpoint;
  } catch (error) {
    const isOffline = error instanceof TypeError || !(error instanceof Error);
    setText(outcome, `That did not work. ${isOffline ? "Spyglass cannot be reached." : sentence(error.message)}`);
  }
  isBusy = false;
  draw();
}

/**
 * @param {Device} device
 * @param {number} index
 */
function deviceItem({ device_id: id, name, role, last_seen_at: seen }, index) {
  const when = index === 0 ? ["this device"] : [seen ? "seen " : "never seen", seen && age(seen)];
  const about = h("span", "muted", role === "control" ? "Can act · " : "Can only view · ", ...when);
  return h("li", "setting", h("span", "", h("bdi", "", name), about), h("code", "muted", id));
}

/** @param {Push["last_refusal"]} last */
function refusalLine(last) {
  if (!last) return null;
  return h("p", "failure", "A push was refused ", age(last.at), `: ${last.message}`);
}

function draw() {
  if (!sheet?.open || !self.state || isBusy) return;
  const { device, others, push } = self.state;
  const isOn = push.endpoint !== null && push.endpoint === endpoint;
  setText(advice, pushObstacle());
  on.input.checked = isOn;
  on.input.disabled = !isOn && pushObstacle() !== "";
  mute.input.checked = push.muted;
  hide.input.checked = push.hide_content;
  mute.input.disabled = hide.input.disabled = test.disabled = !isOn;
  fill(refusal, refusalLine(push.last_refusal));
  fill(devices, ...[device, ...others].map(deviceItem));
}

export function open() {
  if (sheet?.open) return;
  sheet = showSheet("Settings", controls);
  endpoint ??= self.state?.push.endpoint ?? undefined;
  draw();
  attempt(() => callDevice("device.get"));
}

onChange(draw);
