// Buttons that take no tap meant for something else: each must have kept its place and meaning for a moment.

import { styledButton, toast } from "./controls.js";

/** Longer than it takes a person to hold back a tap. */
const STILL_MS = 600;
/** Only Chromium reports a shift of layout, so we look. */
const LOOK_MS = 150;

const buttons = document.getElementsByClassName("steady");
/** @type {Map<Element, { screen: string, layout: string, since: number }>} */
let places = new Map();
let pressedAt = Infinity;
let timer = 0;

function look() {
  const now = performance.now();
  const before = places;
  places = new Map();
  for (const button of document.hidden ? [] : buttons) {
    const { x, y, width } = button.getBoundingClientRect();
    if (width === 0 || getComputedStyle(button).visibility === "hidden") continue;
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = button.closest(".scroll") ?? {};
    const screen = [x, y].map(Math.round).join();
    const layout = [x, y + scrollTop, scrollHeight, clientHeight].map(Math.round).join();
    const old = before.get(button);
    // A move with no change of layout is the reader's own scrolling.
    const since = old && (old.screen === screen || old.layout === layout) ? old.since : now;
    places.set(button, { screen, layout, since });
  }
  for (const button of buttons) {
    const isEarly = String(!isStill(button, now));
    if (button.ariaDisabled !== isEarly) button.ariaDisabled = isEarly;
  }
}

/**
 * @param {Element} button
 * @param {number} at
 */
const isStill = (button, at) => at - (places.get(button)?.since ?? Infinity) >= STILL_MS;

/** Looks for as long as there are such buttons. */
export function watchButtons() {
  timer ||= setTimeout(() => {
    timer = 0;
    look();
    if (buttons.length > 0 && !document.hidden) watchButtons();
  }, LOOK_MS);
}

/** @param {Element} parent Its buttons now mean something else. */
export function unsettle(parent) {
  for (const button of parent.getElementsByClassName("steady")) places.delete(button);
}

/**
 * @param {string} label
 * @param {string} className
 * @param {() => void} action
 */
export function steadyButton(label, className, action) {
  const button = styledButton(label, `steady ${className}`, () => {
    look();
    if (isStill(button, Math.min(pressedAt, performance.now()))) action();
    else toast("That had only just appeared or moved. Check it, and tap again.");
  });
  button.ariaDisabled = "true";
  return button;
}

addEventListener("pointerdown", () => (pressedAt = performance.now()), { capture: true });
for (const type of ["click", "pointercancel"]) addEventListener(type, () => (pressedAt = Infinity));
document.addEventListener("visibilitychange", () => {
  look();
  watchButtons();
});
