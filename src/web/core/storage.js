// localStorage, with memory in its place where the browser refuses it.

/** @type {Map<string, ?string>} */
const unsaved = new Map();

/** @param {string} name */
export function load(name) {
  try {
    return unsaved.get(name) ?? localStorage.getItem(`spyglass.${name}`);
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {?string} value
 */
export function save(name, value) {
  unsaved.delete(name);
  try {
    if (value === null) localStorage.removeItem(`spyglass.${name}`);
    else localStorage.setItem(`spyglass.${name}`, value);
  } catch {
    unsaved.set(name, value);
  }
}
