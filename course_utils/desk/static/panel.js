// The TA's side of the marking screen: the score, the rubric, the comment and the model answer.

import { CommentBox } from "./comment.js";
import { button, fill, h, kbd, rendered } from "./dom.js";
import { number, readNumber, signed } from "./numbers.js";

const keyOf = (place) => (place < 9 ? String(place + 1) : place < 18 ? `⇧${place - 8}` : "·");

export class Panel {
  /** `actions` are the marking screen's: save, editRubric, change and knownComments. */
  constructor(question, actions) {
    this.actions = actions;
    this.question = question;
    this.score = h("output.score");
    this.items = h(".items.scroll");
    this.problem = h("p.problem", { role: "alert" });
    this.adjustment = h("input", { inputMode: "decimal", placeholder: "0" });
    this.adjustment.oninput = () => {
      const text = this.adjustment.value;
      actions.change((draft) => draft.typeAdjustment(text.trim() ? readNumber(text) : 0));
    };
    this.adjustment.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.stopPropagation();
      actions.save();
    };
    this.comment = new CommentBox({
      known: actions.knownComments,
      changed: (comment) => actions.change((draft) => draft.set({ comment })),
      save: actions.save,
    });
    this.entries = h(
      "fieldset",
      h(
        ".entry",
        h("label", kbd("A"), "Adjust by", this.adjustment),
        button("Save and next", actions.save, "Enter", "button.primary"),
      ),
      this.problem,
      question.takes_comment && this.comment.element,
    );
    this.element = h(
      "aside",
      h(
        ".label",
        h("h2", "Rubric"),
        button("Edit", actions.editRubric, "E", "button.plain"),
        this.score,
      ),
      this.items,
      this.entries,
      question.model &&
        h(".model", h("h2", "Model answer"), h(".scroll", rendered(question.model))),
    );
  }

  /** For another answer. */
  reset(draft) {
    if (this.element.contains(document.activeElement)) document.activeElement.blur();
    this.comment.show(draft?.given.comment ?? "");
    this.entries.disabled = !draft;
    fill(this.problem);
  }

  draw(draft, board) {
    draft?.trimAdjustment();
    const score = draft?.score ?? null;
    const problem = score === null ? "" : draft.problem;
    const points = draft?.sheet.points ?? this.question.points;
    fill(this.score, h("b", problem ? "?" : number(score)), ` / ${number(points)}`);
    this.score.classList.toggle("bad", Boolean(problem));
    if (score !== null) fill(this.problem, problem);
    if (document.activeElement !== this.adjustment)
      this.adjustment.value = draft?.given.use?.adjustment || "";
    const lines = board.rubric.items.map((item, place) =>
      this.#line(
        keyOf(place),
        draft?.has(item),
        (each) => each.toggle(item),
        h("b.points", signed(item.points)),
        rendered(board.item_html[item.id]),
        item.shown && h("span.shown", { title: "Students see this item" }, "shown"),
      ),
    );
    fill(
      this.items,
      this.#notes(draft, board.rubric, points),
      lines,
      lines.length > 0 && this.#shortcuts(draft, board.rubric),
    );
  }

  #line(key, isOn, change, ...children) {
    const onclick = () => this.actions.change(change);
    const properties = {
      type: "button",
      tabIndex: -1,
      ariaPressed: String(Boolean(isOn)),
      onclick,
    };
    return h("button.item", properties, kbd(key), children);
  }

  #shortcuts(draft, rubric) {
    const isNone = draft?.given.use && !rubric.items.some((item) => draft.has(item));
    return h(
      ".pair",
      this.#line("0", isNone, (each) => each.tickNothing(), "None of these"),
      this.#line("F", false, (each) => each.giveFullMarks(), "Full marks"),
    );
  }

  #notes(draft, rubric, points) {
    const fromFull = draft?.given.use?.from_full ?? rubric.from_full;
    const most = rubric.items.reduce((sum, item) => sum + Math.max(item.points, 0), 0);
    const isOutside = draft && draft.given.score !== null;
    return [
      !rubric.items.length &&
        "There is no rubric yet, so the number keys give points. Press I to add an item.",
      rubric.items.length > 0 &&
        !rubric.items.some((item) => item.shown) &&
        "Students see none of these items. Press E to show some.",
      fromFull && "Marks start from full marks.",
      !fromFull &&
        rubric.items.length > 0 &&
        most < points - 1e-6 &&
        `The items add up to ${number(most)} of the ${number(points)} points.`,
      rubric.origin !== this.question.notebook_rubric.origin &&
        "The rubric in the notebook has changed. Press E to see.",
      isOutside && "This mark is an override, or from the formgrader. Ticking an item replaces it.",
    ].map((text) => text && h("p.quiet", text));
  }
}
