// Draws the screen that the address names. Each screen resolves to {content, keys, leave, ...}.

import { answersScreen } from "./answers.js";
import { address, go, redraw } from "./api.js";
import { field, openForm } from "./dialogs.js";
import { button, empty, fill, h, toast } from "./dom.js";
import { setShortcuts, showHelp } from "./keys.js";
import { markingScreen } from "./marking.js";
import { marker, page, remember, showsNames, toggleNames } from "./memory.js";
import { send } from "./outbox.js";
import { assignmentsScreen, overviewScreen } from "./overview.js";
import { studentScreen } from "./student.js";
import { review, saveState } from "./trouble.js";

const SCREENS = { mark: markingScreen, answers: answersScreen, student: studentScreen };
let screen = {};
let drawings = 0;

async function draw() {
  const drawing = ++drawings;
  const parts = location.pathname.slice(page.base.length).split("/").filter(Boolean);
  const [, assignment, name, ...rest] = parts.map(decodeURIComponent);
  const open = assignment ? (SCREENS[name] ?? overviewScreen) : assignmentsScreen;
  screen.leave?.();
  screen = {};
  setShortcuts([]);
  const opened = await open(assignment, ...rest).catch(failed);
  if (drawing !== drawings) return;
  screen = opened;
  fill(document.getElementById("screen"), screen.content);
  drawHeader(assignment);
  setShortcuts([
    ...(screen.keys ?? []),
    ["N", "Show or hide names", switchNames],
    ["O", "Go to the overview", () => go(assignment ? address(assignment) : address())],
    ["R", "Review changes that were not saved", review],
    ["?", "Show these keys", showHelp],
  ]);
  screen.start?.();
}

function failed(error) {
  return { content: empty("This cannot be shown", error.message, button("Try again", redraw)) };
}

function drawHeader(assignment) {
  document.title = [screen.title, assignment, "Marking desk"].filter(Boolean).join(" · ");
  fill(
    document.getElementById("trail"),
    h("a", { href: address() }, "Marking desk"),
    assignment && h("a", { href: address(assignment) }, assignment),
    screen.title && h("b", screen.title),
  );
  fill(
    document.getElementById("tools"),
    screen.progress,
    saveState,
    button(showsNames() ? "Hide names" : "Show names", switchNames, "N", "button.plain"),
    page.knownName
      ? h("span", marker())
      : button(marker() || "Your name", askName, "", "button.plain.who"),
    button("Keys", showHelp, "?", "button.plain"),
  );
}

function switchNames() {
  toggleNames();
  redraw();
}

function askName() {
  const input = h("input", { value: marker(), placeholder: page.loginName, maxLength: 80 });
  const note = h("p.quiet", "It goes into the history with each mark. Students do not see it.");
  const dialog = openForm("Who is marking?", [field("Your name", input), note], "Start", () => {
    remember("who", input.value.trim() || page.loginName);
  });
  dialog.addEventListener("close", () => {
    if (!marker()) remember("who", page.loginName);
    fill(document.querySelector(".who") ?? h(""), marker());
  });
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || link.target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});
addEventListener("error", (event) => toast(`That did not work: ${event.message}`));
addEventListener("popstate", draw);
addEventListener("pagehide", () => screen.leave?.());
addEventListener("pageshow", (event) => event.persisted && draw());

history.replaceState(null, "", location.pathname); // without the token
if (!marker()) askName();
send();
draw();
