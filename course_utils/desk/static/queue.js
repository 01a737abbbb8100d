// The answers that this tab has seen, the one on screen, and those fetched ahead of it.

import { call } from "./api.js";
import { letters, unsent } from "./outbox.js";

const AHEAD = 2;
const BEHIND = 100;
const RENEW_MS = 10_000;
const RETRY_MS = 1000;
const IDLE_MS = 10 * 60_000; // after this, others may be dealt what the tab holds

const waits = (sheet) => sheet.state === "to mark";
const holdsOf = (sheet) => sheet.group.map((member) => member.hold);
const unsaved = () => letters().flatMap((letter) => letter.holds);

// Each call tells the server all that the tab holds, so the calls must not overtake each other.
let lastCall = Promise.resolve();

export function inTurn(task) {
  const result = lastCall.then(task);
  lastCall = result.catch(() => {});
  return result;
}

export class Queue {
  current = null;
  board = null;
  problem = "";
  exhausted = false;
  skipped = new Set();
  #behind = [];
  #ahead = [];
  #fetching = false;
  #closed = false;
  #lastUsed = Date.now();

  /** `changed` is called whenever the server has answered. */
  constructor(where, changed) {
    this.where = where;
    this.changed = changed;
  }

  get upcoming() {
    return this.#ahead.slice(0, AHEAD);
  }

  async open(student) {
    this.current = await inTurn(() => this.#deal({ student }));
    this.exhausted = !this.current;
  }

  start() {
    this.timer = setInterval(() => Date.now() - this.#lastUsed < IDLE_MS && this.renew(), RENEW_MS);
    this.#fill();
  }

  close() {
    this.#closed = true;
    clearInterval(this.timer);
    // If this fails, the holds lapse by themselves.
    inTurn(() => call("release", { keep: unsaved() }, { keepalive: true })).catch(() => {});
  }

  /** To the next answer that waits for a mark. */
  next() {
    do this.#step();
    while (this.current && !waits(this.current));
    this.#fill();
  }

  forward() {
    if (this.current && waits(this.current)) {
      for (const member of this.current.group) this.skipped.add(member.student);
    }
    this.#step();
    this.#fill();
  }

  back() {
    if (this.#behind.length) this.show(this.#behind.at(-1));
  }

  show(sheet) {
    if (sheet === this.current) return;
    if (this.current) this.#ahead.unshift(this.current);
    this.#behind = this.#behind.filter((other) => other !== sheet);
    this.#ahead = this.#ahead.filter((other) => other !== sheet);
    this.current = sheet;
    for (const member of sheet.group) this.skipped.delete(member.student);
    this.renew();
  }

  takeBackSkipped() {
    this.skipped.clear();
    this.#behind = this.#behind.filter((sheet) => !waits(sheet));
    this.#lookAgain();
  }

  /** The others of the group on screen are dealt again. */
  splitGroup() {
    this.current.group = this.current.group.slice(0, 1);
    this.current.outputs_differ = false;
    this.#lookAgain();
  }

  #lookAgain() {
    this.exhausted = false;
    this.#fill();
  }

  #step() {
    this.#lastUsed = Date.now();
    if (this.current) this.#behind = [...this.#behind.slice(1 - BEHIND), this.current];
    this.current = this.#ahead.shift() ?? null;
  }

  #keep() {
    const sheets = [this.current, ...this.#ahead].filter((sheet) => sheet && waits(sheet));
    return [...sheets.flatMap(holdsOf), ...unsaved()];
  }

  async #deal(wish) {
    const request = { ...this.where, ...wish, keep: this.#keep(), skipped: [...this.skipped] };
    const { sheet, board } = await call("deal", request);
    this.board = board;
    const onItsWay = sheet && unsent(sheet.group[0].hold, sheet.group[0].student);
    if (onItsWay) setGiven(sheet, onItsWay);
    return sheet;
  }

  async #fill() {
    if (this.#fetching) return;
    this.#fetching = true;
    try {
      while (!this.#closed && !this.exhausted && this.#ahead.filter(waits).length < AHEAD) {
        await inTurn(() => this.#fetchOne());
      }
    } catch (error) {
      this.problem = error.message;
      setTimeout(() => this.#fill(), RETRY_MS);
      this.#tell();
    }
    this.#fetching = false;
  }

  async #fetchOne() {
    const latest = this.#ahead.at(-1) ?? this.current ?? this.#behind.at(-1);
    const sheet = await this.#deal({ after: latest?.group[0].student });
    this.problem = "";
    if (!sheet) this.exhausted = true;
    else if (this.current) this.#ahead.push(sheet);
    else this.current = sheet;
    this.#tell();
  }

  /** Keeps the holds, and learns what other TAs have done. */
  async renew() {
    try {
      await inTurn(async () => {
        if (this.#closed) return;
        const { lost, board } = await call("renew", { ...this.where, keep: this.#keep() });
        const holder = (sheet) =>
          holdsOf(sheet)
            .map((hold) => lost[hold])
            .find(Boolean) ?? "";
        const isDone = (sheet) => waits(sheet) && !board.waiting.includes(sheet.group[0].student);
        this.board = board;
        this.#ahead = this.#ahead.filter(
          (sheet) => !holder(sheet) && (sheet.touched || !isDone(sheet)),
        );
        if (this.current && waits(this.current)) this.current.holder = holder(this.current);
        if (board.free > this.skipped.size) this.exhausted = false;
      });
    } catch {
      return; // the next renewal tries again, and failed saves have their own banner
    }
    this.#tell();
    this.#fill();
  }

  #tell() {
    if (!this.#closed) this.changed();
  }
}

export function setGiven(sheet, given) {
  sheet.given = given;
  sheet.touched = true;
  if (sheet.state === "not graded" || sheet.state === "excused") return;
  const isMarked = Boolean(given.use) || given.score !== null;
  sheet.firstState ??= sheet.state;
  const without = sheet.firstState === "blank" ? "blank" : "to mark";
  sheet.state = isMarked ? (given.review ? "to mark" : "marked") : without;
}
