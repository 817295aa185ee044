// The settings sheet has this device's notifications, and the paired devices.

import { connection } from "../../core/connection.js";
import { notifyChange } from "../../core/store.js";
import { button, h, patchChildren, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { age } from "../../ui/time.js";
import { callDevice } from "../core/api.js";
import { disablePush, enablePush, sendTestPush, whyNoPush } from "../core/push.js";
import { askToConfirm, showSheet } from "../ui/sheet.js";

/** @type {(input: Element, label: string, about: string) => Element} */
const setting = (input, label, about) => h("label", "setting", h("span", "", label, h("span", "muted", about)), input);

/** @type {(device: DeviceInfo["device"], index: number) => Element} This device is the first. */
function deviceItem({ device_id: id, name, role, last_seen_at: seenAt }, index) {
  const seen = index === 0 ? ["this device"] : ["seen ", age(seenAt)];
  const about = h("span", "muted", role === "control" ? "Can act · " : "Can only view · ", ...seen);
  return h("li", "setting", h("span", "", h("bdi", "", name), about), h("code", "muted", id));
}

export class Settings {
  #notify = this.#createSwitch("notify", (isOn) => (isOn ? enablePush() : disablePush()));
  #mute = this.#createSwitch("mute", (isOn) => callDevice("push.set", { muted: isOn }));
  #hide = this.#createSwitch("hide", (isOn) => callDevice("push.set", { hide_content: isOn }));
  #test = button("Send a test", "test", () => this.#run(() => this.#sendTest()));
  #advice = h("p", "advice");
  #outcome = h("p", { className: "outcome", role: "status" });
  #refusal = h("div");
  #devices = h("ul", "devices");
  #element = h(
    "fieldset",
    "fields",
    h("h2", "", "Notifications"),
    this.#advice,
    h(
      "div",
      "panel",
      setting(this.#notify, "Notify this device", "When a request waits, or a long turn ends"),
      setting(this.#mute, "Mute", "Send nothing for now"),
      setting(this.#hide, "Hide content", "No titles or commands on the lock screen"),
    ),
    this.#test,
    this.#outcome,
    this.#refusal,
    h("h2", "", "Devices"),
    this.#devices,
    h(
      "p",
      "muted",
      "To remove another, type ",
      h("code", "", "herdr-spyglass devices revoke ID"),
      " where herdr runs.",
    ),
    button("Unpair this device…", "unpair", () => this.#confirmUnpair()),
  );
  /** @type {?HTMLDialogElement} */
  #sheet = null;
  #isChanging = false;

  open() {
    if (this.#sheet?.open) return;
    this.#sheet = showSheet("Settings", this.#element);
    notifyChange();
    // The sheet first renders what is known, since nothing is rendered while a call is under way.
    queueMicrotask(() => this.#run(() => callDevice("device.get")));
  }

  /** @param {DeviceState} state */
  render({ deviceInfo, isPushLost }) {
    // A render in the middle of a change would flip its switch back.
    if (!this.#sheet?.open || !deviceInfo || this.#isChanging) return;
    const { device, others, push } = deviceInfo;
    const isOn = push.endpoint !== null && !isPushLost;
    setText(this.#advice, whyNoPush());
    this.#notify.checked = isOn;
    this.#notify.disabled = !isOn && whyNoPush() !== "";
    this.#mute.checked = push.muted;
    this.#hide.checked = push.hide_content;
    for (const control of [this.#mute, this.#hide]) control.disabled = !isOn;
    this.#test.disabled = !isOn || push.muted;
    const refusal = push.last_refusal;
    patchChildren(
      this.#refusal,
      refusal && h("p", "failure", "A push was refused ", age(refusal.at), `: ${refusal.message}`),
    );
    patchChildren(this.#devices, ...[device, ...others].map(deviceItem));
  }

  /** @type {(name: string, change: (isOn: boolean) => Promise<void>) => HTMLInputElement} */
  #createSwitch(name, change) {
    const input = h("input", { type: "checkbox", role: "switch", name });
    input.addEventListener("change", () => this.#run(() => change(input.checked)));
    return input;
  }

  /** @param {() => Promise<void>} change */
  async #run(change) {
    this.#isChanging = true;
    setText(this.#outcome, "");
    try {
      await change();
    } catch (error) {
      const isOffline = error instanceof TypeError || !(error instanceof Error);
      setText(
        this.#outcome,
        `That did not work. ${isOffline ? "Spyglass cannot be reached." : sentence(error.message)}`,
      );
    }
    this.#isChanging = false;
    notifyChange();
  }

  async #sendTest() {
    this.#test.disabled = true;
    setText(this.#outcome, "Waiting for the push service…");
    const wasSent = await sendTestPush();
    setText(this.#outcome, wasSent ? "A test was sent. It should appear in a moment." : "");
  }

  #confirmUnpair() {
    const unpair = async () => {
      await callDevice("device.unpair");
      connection.open();
    };
    const effect = "It will need a new code. Its queued prompts are dropped.";
    askToConfirm({ title: "Unpair this device?", effect, label: "Unpair", action: () => this.#run(unpair) });
  }
}
