// Shows saves that have not gone through, and lets the TA decide those that met a conflict.

import { address, go } from "./api.js";
import { openDialog } from "./dialogs.js";
import { button, fill, h } from "./dom.js";
import { count, number } from "./numbers.js";
import { failure, letters, needsDecision, outbox, post, replace } from "./outbox.js";

export const saveState = h("span.save-state");

function draw() {
  const undecided = letters().filter(needsDecision).length;
  const waiting = letters().length - undecided;
  const isFailing = Boolean(failure) && waiting > 0;
  saveState.classList.toggle("bad", isFailing || undecided > 0);
  fill(saveState, isFailing || undecided ? "Not saved" : waiting ? "Saving…" : "All saved");
  fill(
    document.getElementById("trouble"),
    isFailing &&
      h(
        "p",
        h("b", `${count(waiting, "change")} not saved yet. `),
        failure,
        " This browser keeps your work and goes on trying.",
      ),
    undecided > 0 &&
      h(
        "p",
        h("b", `${count(undecided, "change")} not saved. `),
        "You need to decide what happens. ",
        button("Review", review, "R"),
      ),
  );
}

outbox.addEventListener("change", draw);

export function review() {
  const letter = letters().find(needsDecision);
  if (!letter) return;
  const { title, lines, choices } = letter.refusal ? refusal(letter) : conflict(letter);
  const buttons = choices.map(([label, act]) =>
    button(label, () => {
      dialog.close();
      if (act() !== "left") review();
    }),
  );
  const later = button("Decide later", () => dialog.close());
  const dialog = openDialog(title, lines, h(".buttons", later, buttons));
}

function refusal(letter) {
  const comment = letter.body.changes?.[0].now.comment;
  return {
    title: "The desk refused this change",
    lines: [h("p", letter.refusal), comment && h("blockquote", comment)],
    choices: [["Discard it", () => replace(letter)]],
  };
}

function conflict(letter) {
  const [theirs, ...others] = letter.conflicts;
  const { assignment, notebook, cell } = letter.body;
  const mine = letter.body.changes.find((change) => change.student === theirs.student);
  const settle = () => replace(letter, others.length > 0 && { ...letter, conflicts: others });
  const side = (who, score, given) =>
    h(
      ".side",
      h("h3", who),
      h("p.big", number(score)),
      given.comment && h("blockquote", given.comment),
    );
  const yours = side("You", letter.body.score, mine.now);

  function overwrite() {
    post("save", { ...letter.body, changes: [{ ...mine, was: theirs.given }] }, letter.holds);
    settle();
  }

  function lookAgain() {
    settle();
    const isQuestion = letter.holds.length > 0;
    const screen = isQuestion ? ["mark", notebook, cell] : ["student"];
    go(address(assignment, ...screen, theirs.student));
    return "left";
  }

  if (theirs.why === "mark") {
    return {
      title: "Someone else changed this mark first",
      lines: [
        h("p", `${theirs.label}, ${cell}`),
        h(".sides", side(theirs.who || "Someone else", theirs.score, theirs.given), yours),
      ],
      choices: [
        ["Keep theirs", settle],
        ["Use mine", overwrite],
      ],
    };
  }
  const what =
    theirs.why === "rubric"
      ? "An item that you ticked has been deleted from the rubric."
      : "The answer, its points or its automatic mark changed while you were marking it.";
  return {
    title: "This needs another look",
    lines: [h("p", `${theirs.label}, ${cell}. ${what}`), h(".sides", yours)],
    choices: [
      ["Discard my mark", settle],
      ["Mark it again", lookAgain],
    ],
  };
}
