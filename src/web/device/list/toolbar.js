// A device's buttons in the header of the list.

import { byId } from "../../ui/dom.js";
import { mayAct } from "../core/permissions.js";
import { iconButton } from "../ui/controls.js";

export class Toolbar {
  #start;

  /** @param {{ openStart: () => void, openSettings: () => void }} actions */
  constructor({ openStart, openSettings }) {
    this.#start = iconButton("Start an agent", "M12 5v14M5 12h14", openStart);
    byId("tools").append(this.#start, iconButton("Settings", "M4 7h9m4 0h3M4 17h3m4 0h9M15 4v6M9 14v6", openSettings));
    byId("tools").hidden = false;
  }

  render() {
    this.#start.hidden = !mayAct();
  }
}
