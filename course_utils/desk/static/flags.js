// Flagging a notebook for someone to look at, and resolving a flag.

import { field, openForm } from "./dialogs.js";
import { h } from "./dom.js";
import { post } from "./outbox.js";

export function askForFlag(where, flagged, done) {
  const reason = h("input", { maxLength: 2000 });
  const [title, label, action] = flagged
    ? ["Flag this notebook", "What should someone look at?", "Flag"]
    : ["Resolve the flag", "What did you find?", "Resolve"];
  openForm(title, field(`${label} Only staff see this.`, reason), action, () => {
    post("flag", { ...where, flagged, reason: reason.value });
    done?.();
  });
}
