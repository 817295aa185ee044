// Claude Code's permission mode and its remembered rules, as the sidecar is told them. What is not known is undefined.

export const permissions = {
  /** @type {string | undefined} */
  mode: undefined,
  /** @type {string | undefined} Leaving plan mode returns to this mode. */
  modeBeforePlan: undefined,
  /** @type {number | undefined} How many rules allow something until Claude Code exits. */
  sessionRules: undefined,
};

/** @param {string | undefined} mode */
export function modeChanged(mode) {
  if (mode === permissions.mode) return;
  permissions.modeBeforePlan = mode === "plan" ? permissions.mode : undefined;
  permissions.mode = mode;
}

/** @param {Claude.Rules | undefined} inForce */
export function rulesChanged(inForce) {
  const remembered = inForce?.rules.filter((rule) => rule.source === "session" && rule.behavior === "allow");
  permissions.sessionRules = remembered?.length;
}

/** Plan mode is not left for a mode that we cannot name, because that mode may skip approvals. */
export function settableModes() {
  const other = permissions.mode === "plan" ? permissions.modeBeforePlan : permissions.mode;
  return other === undefined ? [] : [other, "plan"];
}
