// The transcript and terminal tabs with their styles, which the list does not need. Only import() loads this.

import { addStyles } from "./styles.js";

export { TerminalView } from "./terminal.js";
export { TranscriptView } from "./transcript.js";

await addStyles("readers.css");
