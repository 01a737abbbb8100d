// The student's side of the marking screen: the answer, and what bears on it.

import { call } from "./api.js";
import { openDialog } from "./dialogs.js";
import { button, chip, h, kbd, rendered, toast } from "./dom.js";
import { count, outOf } from "./numbers.js";

const NO_WORK =
  "The student added nothing below this task. Press W to look through the whole notebook.";

export function answerHeading(sheet, split) {
  const others = sheet.group.length - 1;
  return [
    h("h2", sheet.group[0].label),
    sheet.state !== "to mark" &&
      chip(
        sheet.marker && sheet.state === "marked" ? `marked by ${sheet.marker}` : sheet.state,
        sheet.state,
      ),
    sheet.flagged && chip("flagged"),
    others > 0 && [
      chip(`and ${others} more with the same answer`, "to mark"),
      sheet.outputs_differ && chip("their outputs differ", "flagged"),
      button("Only this one", split, "S", "button.plain"),
    ],
  ];
}

export function notices(sheet) {
  return [
    sheet.holder && `${sheet.holder} has this answer open too.`,
    sheet.given.review &&
      "The answer or its points changed after this mark was given. Check the mark, and save it again.",
    sheet.problem,
  ].map((text) => text && h("p.notice", text));
}

const built = new WeakMap();

/** Ask for them while the sheet waits its turn, and its figures are ready when it comes. */
export function panes(sheet) {
  if (!built.has(sheet)) {
    const parts = [h(".answer.scroll", answerBody(sheet)), evidence(sheet)];
    for (const image of parts[1].querySelectorAll("img")) image.decode().catch(() => {});
    built.set(sheet, parts);
  }
  return built.get(sheet);
}

function answerBody(sheet) {
  return sheet.answer.length
    ? sheet.answer.map((html) => rendered(html))
    : h("p.quiet", sheet.problem ? "" : NO_WORK);
}

export function failedChecks({ checks }) {
  return checks.map((check) => h("p.failed", h("b", `✗ ${check.title} `), check.detail));
}

function evidence(sheet) {
  const { figures, outputs, tests } = sheet;
  const failed = sheet.failed.map((test) =>
    h(".test", h("h3", `${test.cell}: ${outOf(test.automatic, test.points)}`), failedChecks(test)),
  );
  const verdict = failed.length
    ? chip(`${failed.length} of ${count(tests, "test")} nearby failed`, "not graded")
    : tests > 0 && chip(`${count(tests, "test")} nearby passed`, "graded");
  const title =
    figures.length + outputs.length ? "Their outputs, nearest first" : "No outputs above";
  const onclick = () => enlarge(sheet);
  return h(
    ".evidence",
    h(
      ".label",
      h("h2", title),
      verdict,
      h("span.gap"),
      figures.length > 1 && h("span.quiet", kbd("↓"), ` ${figures.length} figures`),
      figures.length > 0 && button("Enlarge", onclick, "Z", "button.plain"),
    ),
    h(
      ".columns",
      figures.length > 0 &&
        h(
          ".figures.scroll",
          { onclick },
          figures.map((html) => rendered(html)),
        ),
      failed.length + outputs.length > 0 &&
        h(
          ".texts.scroll",
          failed,
          outputs.map((html) => rendered(html)),
        ),
    ),
  );
}

/** Scrolls the answer if it has further to go that way, and otherwise what is below it. */
export function scrollOn(work, direction) {
  for (const panes of [".answer", ".figures, .texts"]) {
    const moved = [...work.querySelectorAll(panes)].filter((pane) => {
      const before = pane.scrollTop;
      pane.scrollTop += direction * pane.clientHeight * (pane.matches(".figures") ? 1 : 0.8);
      return pane.scrollTop !== before;
    });
    if (moved.length) return;
  }
}

function openLarge(title, children) {
  const body = h(".scroll", { tabIndex: 0 }, children);
  openDialog(title, body).classList.add("large");
  return body;
}

export function enlarge(sheet) {
  const parts = [
    ...sheet.answer.filter((html) => html.includes("<img")),
    ...sheet.figures,
    ...sheet.outputs,
  ];
  if (parts.length)
    openLarge(
      "Figures and outputs",
      parts.map((html) => rendered(html)),
    );
  else toast("There are no figures or outputs here.");
}

export async function showNotebook(where) {
  try {
    const cells = await call("notebook", where);
    const blocks = cells.map((cell) =>
      h(
        cell.is_answer ? ".cell.own" : ".cell",
        cell.html.map((html) => rendered(html)),
      ),
    );
    openLarge(`${where.notebook}.ipynb, as the grader ran it`, blocks);
    blocks[cells.findIndex((cell) => cell.name === where.cell)]?.scrollIntoView({
      block: "center",
    });
  } catch (error) {
    toast(error.message);
  }
}
