// Copilot supplies this module to its extensions.
declare module "@github/copilot-sdk/extension";
