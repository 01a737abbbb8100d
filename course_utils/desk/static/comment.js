// The comment box, with a preview, and the comments already given for this question to reuse.

import { call } from "./api.js";
import { fill, h, kbd, rendered } from "./dom.js";

const OFFERED = 6;
const HAS_MARKUP = /[$\\`*_[]/;

export class CommentBox {
  #chosen = -1;
  #offers = [];

  constructor({ known, changed, save }) {
    this.known = known;
    this.changed = changed;
    this.input = h("textarea", {
      rows: 2,
      maxLength: 20000,
      ariaLabel: "Comment",
      placeholder: "Comment for the student",
    });
    this.list = h("ul.offers");
    this.preview = h(".preview");
    this.element = h(".comment", h(".entry", kbd("C"), this.input), this.preview, this.list);
    this.input.oninput = () => this.#edited();
    this.input.onfocus = () => this.#offer(-1);
    this.input.onblur = () => fill(this.list);
    this.input.onkeydown = (event) => this.#press(event, save);
  }

  show(text) {
    this.input.value = text;
    fill(this.preview);
    this.#previewSoon();
  }

  #press(event, save) {
    if (event.isComposing) return;
    const isAtEnd = this.input.selectionStart === this.input.value.length;
    if (event.key === "ArrowDown" && isAtEnd)
      this.#offer(Math.min(this.#chosen + 1, this.#offers.length - 1));
    else if (event.key === "ArrowUp" && this.#chosen >= 0) this.#offer(this.#chosen - 1);
    else if (event.key === "Enter" && this.#chosen >= 0) this.#reuse(this.#offers[this.#chosen]);
    else if (event.key === "Enter" && !event.shiftKey) event.repeat || save();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #edited() {
    this.changed(this.input.value.trim());
    this.#offer(-1);
    this.#previewSoon();
  }

  /** Those that hold every word of the paragraph being typed. After a whole one, any other. */
  #offer(chosen) {
    const paragraphs = this.input.value.split("\n\n").map((text) => text.trim());
    const known = this.known();
    this.isWhole = known.includes(paragraphs.at(-1));
    const words = this.isWhole ? [] : paragraphs.at(-1).toLowerCase().split(/\s+/);
    const fits = (text) =>
      !paragraphs.includes(text) && words.every((w) => text.toLowerCase().includes(w));
    this.#offers = known.filter(fits).slice(0, OFFERED);
    this.#chosen = chosen;
    const lines = this.#offers.map((text, place) => {
      const onmousedown = (event) => (event.preventDefault(), this.#reuse(text));
      return h(place === chosen ? "li.chosen" : "li", { onmousedown }, text);
    });
    fill(
      this.list,
      lines.length > 0 && h("li.hint", "Used before. Choose with ↓ and Enter."),
      lines,
    );
  }

  #reuse(text) {
    const paragraphs = this.input.value.trimEnd().split("\n\n");
    const isBegun = !this.isWhole && this.input.value.split("\n\n").at(-1).trim();
    const kept = isBegun ? paragraphs.slice(0, -1) : paragraphs;
    this.input.value = [...kept.filter(Boolean), text].join("\n\n");
    this.#edited();
  }

  #previewSoon() {
    clearTimeout(this.timer);
    const text = this.input.value;
    if (!HAS_MARKUP.test(text)) return void fill(this.preview);
    this.timer = setTimeout(async () => {
      const html = await call("preview", { text }).catch(() => "");
      if (text === this.input.value) fill(this.preview, html && rendered(html));
    }, 150);
  }
}
