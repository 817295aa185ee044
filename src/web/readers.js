// The transcript and terminal tabs with their styles, which the list does not need. Only import() loads this.

import { addStyles } from "./styles.js";

export { TerminalView } from "./terminal/terminal.js";
export { TranscriptView } from "./transcript/transcript.js";

await addStyles("transcript/transcript.css");
