// The mark that the TA is making up for one answer. It is kept in the browser until it is saved.

import { forget, recall, remember } from "./memory.js";
import { beforeAdjustment, number, overshoots, scoreOf } from "./numbers.js";

export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Draft {
  /** `rubric` is a function, since other TAs may change the rubric at any time. */
  constructor(sheet, rubric) {
    this.sheet = sheet;
    this.rubric = rubric;
    this.name = `draft:${sheet.group[0].hold}`;
    const kept = recall(this.name);
    const start = kept && isSame(kept.basis, this.#basis()) ? kept : sheet;
    this.given = structuredClone(start.given);
    this.isTyped = Boolean(start.isTyped); // the TA typed the mark or its adjustment
  }

  #basis() {
    return [this.sheet.group[0].subject, this.sheet.given];
  }

  get score() {
    return scoreOf(this.given, this.rubric(), this.sheet.points);
  }

  get #overshoots() {
    return overshoots(this.given, this.rubric(), this.sheet.points);
  }

  /** Why it cannot be saved, if it cannot. */
  get problem() {
    if (this.score === null) return "Give a mark first. Press 0 if no item applies.";
    if (Number.isNaN(this.score)) return "The adjustment is not a number.";
    const isInRange = this.score >= 0 && this.score <= this.sheet.points;
    if (isInRange && !(this.isTyped && this.#overshoots)) return "";
    return `The mark must be from 0 to ${number(this.sheet.points)}.`;
  }

  /** Drops the part of an adjustment that no longer fits. A typed one may be a slip, so it stays. */
  trimAdjustment() {
    const isSaved = isSame(this.given.use, this.sheet.given.use);
    if (this.#overshoots && !this.isTyped && !isSaved) this.setScore(this.score);
  }

  has(item) {
    return Boolean(this.given.use?.items.includes(item.id));
  }

  toggle(item) {
    const items = this.rubric().items.filter((each) => this.has(each) !== (each.id === item.id));
    this.#use(items, this.given.use?.adjustment ?? 0);
  }

  tickNothing() {
    this.#use([], 0);
  }

  giveFullMarks() {
    this.#use(
      this.rubric().items.filter((item) => item.points > 0),
      0,
    );
    this.setScore(this.sheet.points);
  }

  /** By an adjustment to the items that are ticked. */
  setScore(score, isTyped = false) {
    this.isTyped = isTyped;
    this.adjust(0);
    const ticked = beforeAdjustment(this.given.use, this.rubric(), this.sheet.points);
    this.adjust(Math.round((score - ticked) * 1e6) / 1e6);
  }

  nudge(step) {
    const start = this.score ?? (this.rubric().from_full ? this.sheet.points : 0);
    this.setScore(Math.min(Math.max((start || 0) + step, 0), this.sheet.points));
  }

  typeAdjustment(adjustment) {
    this.isTyped = true;
    this.adjust(adjustment);
  }

  adjust(adjustment) {
    this.#use(
      this.rubric().items.filter((item) => this.has(item)),
      adjustment,
    );
  }

  /** One that was deleted after it was ticked here no longer shows, and counts for nothing. */
  dropDeletedItems() {
    const { use } = this.given;
    if (use && !isSame(use, this.sheet.given.use)) this.adjust(use.adjustment);
  }

  #use(items, adjustment) {
    const from_full = this.given.use?.from_full ?? this.rubric().from_full;
    this.set({ use: { items: items.map((item) => item.id), adjustment, from_full }, score: null });
  }

  set(changes) {
    Object.assign(this.given, structuredClone(changes));
    if (Number.isNaN(this.score)) return;
    remember(this.name, { basis: this.#basis(), given: this.given, isTyped: this.isTyped });
  }

  discard() {
    forget(this.name);
  }
}
