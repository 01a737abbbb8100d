// The form in which a question's rubric is changed.

import { openForm } from "./dialogs.js";
import { button, fill, h } from "./dom.js";
import { newId } from "./memory.js";
import { readNumber } from "./numbers.js";

/** `save(was, now)` resolves to a message if the rubric was not saved. */
export function editRubric({ rubric, uses }, notebookRubric, withNewItem, save) {
  let lines = [];
  const list = h(".rubric-lines");
  const start = h(
    "select",
    h("option", "Marks start from 0"),
    h("option", "Marks start from full marks"),
  );
  start.selectedIndex = Number(rubric.from_full);

  function add(
    item = { id: newId(), text: "", points: start.selectedIndex ? -1 : 1, shown: false },
  ) {
    const line = {
      id: item.id,
      text: h("input", { value: item.text, maxLength: 2000, ariaLabel: "Item" }),
      points: h("input", { value: item.points, inputMode: "decimal", ariaLabel: "Points" }),
      shown: h("input", { type: "checkbox", checked: item.shown, ariaLabel: "Students see it" }),
    };
    const remove = () => ((lines = lines.filter((other) => other !== line)), draw());
    line.cells = [
      line.text,
      line.points,
      line.shown,
      h("span.quiet", uses[item.id] ?? 0),
      button("Delete", remove),
    ];
    lines.push(line);
    draw();
    return line;
  }

  function draw() {
    const headings = ["Item (Markdown and LaTeX)", "Points", "Students see it", "Used by", ""];
    fill(
      list,
      headings.map((text) => h("h3", text)),
      lines.map((line) => line.cells),
    );
  }

  function takeNotebooks() {
    const shown = new Set(lines.filter((line) => line.shown.checked).map((line) => line.id));
    lines = [];
    draw();
    for (const item of notebookRubric.items) add({ ...item, shown: shown.has(item.id) });
  }

  function submit() {
    const isUnused = (line) => !line.text.value.trim() && !uses[line.id];
    const items = lines
      .filter((line) => !isUnused(line))
      .map((line) => ({
        id: line.id,
        text: line.text.value.trim(),
        points: readNumber(line.points.value),
        shown: line.shown.checked,
      }));
    if (items.some((item) => Number.isNaN(item.points)))
      return "Each item's points must be a number, such as 1, 0.5 or -2.";
    if (
      !start.selectedIndex &&
      items.length &&
      items.every((item) => item.points <= 0) &&
      items.some((item) => item.points < 0)
    ) {
      return "These items only take points off, so choose “Marks start from full marks”.";
    }
    return save(rubric, {
      items,
      from_full: start.selectedIndex === 1,
      origin: notebookRubric.origin,
    });
  }

  draw();
  rubric.items.forEach((item) => add(item));
  const added = (withNewItem || !lines.length) && add();
  const fields = [
    list,
    h(
      ".entry",
      button("Add an item", () => add().text.focus()),
      start,
      rubric.origin !== notebookRubric.origin &&
        button("Take the notebook's new items", takeNotebooks),
    ),
    h(
      "p.quiet",
      "Changing an item's points, or deleting it, moves every mark that used it. ",
      "Switching between starting from 0 and from full marks changes no mark already given. ",
      "Take care that a shown item does not give the answer away.",
    ),
  ];
  openForm("Rubric", fields, "Save", submit).classList.add("wide");
  if (added) added.text.focus();
}
