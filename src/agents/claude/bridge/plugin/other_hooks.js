// Which other PermissionRequest hooks ours would hold up.
//
// Claude Code takes the first decision of any hook, unless a mod handles that event. Then it waits until all hooks have
// ended, and ours lasts as long as the dialog. Its own mod for an organization's policy is such a mod.

const OUR_NAME = "herdr-spyglass";
const EVENT = "classic.PermissionRequest";

/** Whether Claude Code may wait for all hooks. It is assumed until the list of mods is known. */
let waitsForAll = true;
/** The matchers of other plugins' hooks, by plugin. @type {Map<string, (string | undefined)[]>} */
const pluginMatchers = new Map();

/**
 * We are not told which events a mod before ours handles, so any such mod counts.
 * @param {readonly string[]} names In the order of loading. After a reload of ours alone, the others are left out.
 */
export function modsListed(names) {
  waitsForAll = names[0] !== OUR_NAME || names.length === 1;
}

/** @param {Claude.Plugin} plugin One that is loaded after ours. */
export function pluginLoaded(plugin) {
  waitsForAll ||= plugin.uses.events.some(selectsEvent);
  const hooks = (plugin.provides?.hooks ?? []).filter((hook) => hook.event === "PermissionRequest");
  const matchers = hooks.map((hook) => hook.matcher);
  pluginMatchers.set(plugin.provenance, matchers);
}

/**
 * @param {string} pattern An event's name, or a prefix and `*`. After `!` it selects all other events.
 * @returns {boolean}
 */
function selectsEvent(pattern) {
  if (pattern.startsWith("!")) return !selectsEvent(pattern.slice(1));
  return pattern.endsWith("*") ? EVENT.startsWith(pattern.slice(0, -1)) : pattern === EVENT;
}

/**
 * In the form that settings have, without the commands, which may hold secrets.
 * @param {Claude.Settings} settings
 * @returns {Claude.HookGroup[]}
 */
export function hooksThatWouldWait(settings) {
  if (!waitsForAll) return [];
  const ofSettings = (settings.hooks?.PermissionRequest ?? []).map(({ matcher, hooks }) => ({
    matcher,
    hooks: hooks.map((hook) => ({ async: hook.async })),
  }));
  const ofPlugins = [...pluginMatchers.values()].flat().map((matcher) => ({ matcher, hooks: [{}] }));
  return [...ofSettings, ...ofPlugins];
}
