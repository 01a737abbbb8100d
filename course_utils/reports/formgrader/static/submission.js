// One submission's page: its fields save through the outbox, and comments have a preview.

// The formulas are MathML already, but the page waits for MathJax before it takes the focus.
var MathJax = { Hub: { Startup: { signal: { Interest: (listen) => setTimeout(listen, 0, "End") } } } };

// One input, and the value of a Backbone model that it edits.
class Field {
  constructor(view, input, key, what) {
    Object.assign(this, { view, input, key, what, model: view.model, url: view.model.url() });
    this.fill();
    input.prop("readOnly", false).on("change", () => this.saveIfEdited());
    this.on("saved", ({ answer }) => {
      const isEdited = this.isEdited();
      this.model.set(_.pick(answer, key, "needs_manual_grade"));
      if (!isEdited) this.fill();
      view.animateSaved();
    });
    this.on("discarded", ({ draft }) => {
      if (draft.theirs !== undefined) this.model.set(key, draft.theirs);
      this.fill();
      view.$glyph.hide();
    });
    outbox.events.addEventListener("settled", () => this.showProblem());
    Field.all.push(this);
  }

  static all = [];

  on(kind, listener) {
    outbox.events.addEventListener(kind, ({ detail }) => {
      if (outbox.name(detail.draft) === outbox.name(this)) listener(detail);
    });
  }

  get draft() {
    return outbox.get(outbox.name(this));
  }

  fill() {
    const value = String(this.draft?.value ?? this.model.get(this.key) ?? "");
    if (this.input.val() !== value) this.input.val(value).trigger("filled");
    this.entered = this.input.val();
    this.showProblem();
  }

  showProblem() {
    this.input.toggleClass("unsaved", Boolean(this.draft?.problem));
  }

  isEdited() {
    return this.input.val() !== this.entered;
  }

  saveIfEdited() {
    if (this.isEdited()) this.save();
  }

  save(value = this.input.val()) {
    this.entered = this.input.val(value).val();
    this.view.animateSaving();
    const whose = $(".live-notebook .name-hidden").first().text().trim();
    outbox.add({
      url: this.url,
      key: this.key,
      value: this.entered,
      was: this.model.get(this.key),
      label: `the ${this.what} for ${this.model.get("name")} (${notebook_id}, ${whose})`,
      page: location.pathname,
    });
  }
}

const stockGrade = { ...GradeUI.prototype };
Object.assign(GradeUI.prototype, {
  events: {
    "click .full-credit": "assignFullCredit",
    "click .no-credit": "assignNoCredit",
    "click .mark-graded": "resolve",
  },
  initialize() {
    stockGrade.initialize.call(this);
    this.mark = new Field(this, this.$score, "manual_score", "mark");
    this.extra = new Field(this, this.$extra_credit, "extra_credit", "extra credit");
  },
  render() {
    const { manual_score, max_score, needs_manual_grade } = this.model.attributes;
    const waits = needs_manual_grade || manual_score > max_score;
    this.$score.toggleClass("needs_manual_grade", waits);
    this.$mark_graded.toggle(waits && manual_score !== null);
  },
  resolve() {
    this.mark.save();
  },
  assignFullCredit() {
    this.mark.save(this.model.get("max_score"));
    this.$score.select().focus();
  },
  assignNoCredit() {
    this.mark.save(0);
    if (this.$extra_credit.val()) this.extra.save(0);
    this.$score.select().focus();
  },
});

const stockComment = { ...CommentUI.prototype };
Object.assign(CommentUI.prototype, {
  events: {},
  initialize() {
    stockComment.initialize.call(this);
    this.$preview = $('<div class="preview rendered_html">').insertAfter(this.$comment);
    this.$comment.on("input filled", _.debounce(() => this.preview(), 200));
    this.$comment.on("filled", () => autosize.update(this.$comment));
    new Field(this, this.$comment, "manual_comment", "comment");
  },
  render() {},
  async preview() {
    const text = this.$comment.val();
    const request = {
      method: "POST",
      headers: { "X-XSRFToken": getCookie("_xsrf") },
      body: JSON.stringify({ manual_comment: text }),
    };
    const answer = await fetch(`${base_url}/api/comments`, request)
      .then((response) => response.json())
      .catch(() => ({}));
    if (text === this.$comment.val()) this.$preview.html(answer.html ?? "");
  },
});

// The keys that go to another submission wait until this one is saved.
FormGrader.prototype.save = function (thenLeave) {
  for (const field of Field.all) field.saveIfEdited();
  const check = () => {
    const drafts = Field.all.map((field) => field.draft).filter(Boolean);
    if (!drafts.length) thenLeave();
    else if (!drafts.some((draft) => draft.problem)) {
      outbox.events.addEventListener("settled", check, { once: true });
    }
  };
  check();
};

addEventListener("beforeunload", (event) => {
  for (const field of Field.all) field.saveIfEdited();
  if (outbox.inMemory.size || Field.all.some((field) => field.draft?.problem)) event.preventDefault();
});

outbox.events.addEventListener("saved", ({ detail: { draft, answer } }) => {
  if (answer.standing && draft.page === location.pathname) {
    $("#standing").attr("data-status", answer.standing.status).text(answer.standing.text);
  }
});

// A field for numbers drops the comma of 1,5 before any script sees it.
document.addEventListener("DOMContentLoaded", () => {
  for (const input of document.querySelectorAll("input.score, input.extra-credit")) {
    Object.assign(input, { type: "text", inputMode: "decimal", autocomplete: "off" });
  }
  $("input.tabbable, textarea.tabbable").prop("readOnly", true); // until their values have come
});
