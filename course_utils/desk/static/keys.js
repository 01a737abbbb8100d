// Keyboard shortcuts. Each is [keys, what it does, action], where keys are separated by spaces.

import { openDialog } from "./dialogs.js";
import { h, kbd } from "./dom.js";

const NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", "=": "+" };
let shortcuts = [];

export const setShortcuts = (list) => (shortcuts = list);

/** A digit is found by its place too, since some layouts have other signs there. */
function nameOf(event) {
  if (/^\d$/.test(event.key)) return event.key;
  const name = NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const digit = event.code.match(/^Digit([1-9])$/)?.[1];
  if (!digit || "+-".includes(name)) return name;
  return event.shiftKey ? `Shift+${digit}` : digit;
}

addEventListener("keydown", (event) => {
  // A dialogue that has just closed still has the focus.
  const target = event.target.closest("dialog") ? document.body : event.target;
  const isTyping = target.matches("input, textarea, select");
  const isPressing = event.key === "Enter" && target.matches("a, button, summary");
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (document.querySelector("dialog[open]") || isChord || isPressing) return;
  if (isTyping) return void (event.key === "Escape" && event.target.blur());
  const name = nameOf(event);
  const shortcut = shortcuts.find(([keys]) => keys.split(" ").includes(name));
  if (!shortcut) return;
  event.preventDefault();
  if (!event.repeat) shortcut[2](name);
});

// A button that kept the focus after a click would take the next Enter for itself.
addEventListener("click", (event) => {
  if (event.detail > 0 && !event.target.closest("dialog")) event.target.closest("button")?.blur();
});

export function showHelp() {
  const rows = shortcuts.map(([keys, what]) => {
    const names = keys.split(" ");
    const shown =
      names.length > 2 ? [kbd(names[0]), "to", kbd(names.at(-1).slice(-1))] : names.map(kbd);
    return [h("dt", shown), h("dd", what)];
  });
  openDialog("Keys", h("dl.keys", rows)).classList.add("wide");
}
