// Wraps localStorage, and falls back on memory where the browser refuses it.

const PREFIX = "spyglass.";
/** @type {Map<string, ?string>} */
const unsaved = new Map();

/** @param {string} name */
export function load(name) {
  try {
    return unsaved.get(name) ?? localStorage.getItem(PREFIX + name);
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {?string} value Null removes the item.
 */
export function save(name, value) {
  unsaved.delete(name);
  try {
    if (value === null) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, value);
  } catch {
    unsaved.set(name, value);
  }
}

/** @param {string} name An item that is missing or damaged gives null. */
export function loadJson(name) {
  try {
    return JSON.parse(load(name) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {(value: ?string) => void} listener
 */
export function onSavedByOtherTab(name, listener) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key === PREFIX + name) listener(newValue);
  });
}
