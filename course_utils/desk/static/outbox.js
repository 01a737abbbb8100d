// Every save is written to the browser's storage first, and stays there until the server has it.

import { call } from "./api.js";
import { forget, marker, newId, recall, recallAll, remember } from "./memory.js";

const RETRY_MS = 1000;

/** It fires "change" when anything here changes, and "saved" when the server has taken a save. */
export const outbox = new EventTarget();
export let failure = "";
let sending = false;
let retry;

export const letters = () => recallAll("out:").sort((a, b) => a.at - b.at);
export const needsDecision = (letter) => Boolean(letter.conflicts || letter.refusal);
const announce = (what = "change") => outbox.dispatchEvent(new Event(what));
const studentsOf = ({ body }) => body.changes?.map((change) => change.student) ?? [body.student];

/** `holds` are the answers that no other TA should be dealt until this is saved. */
export function post(name, body, holds = []) {
  const id = newId();
  const at = Math.max(Date.now(), (letters().at(-1)?.at ?? 0) + 1);
  remember(`out:${id}`, { id, at, name, holds, body: { who: marker(), ...body, id } });
  announce();
  send();
}

export function replace(letter, changed) {
  if (changed) remember(`out:${letter.id}`, changed);
  else forget(`out:${letter.id}`);
  announce();
}

/** What is on its way to the server for this answer, if anything. */
export function unsent(hold, student) {
  const letter = letters().findLast((each) => !needsDecision(each) && each.holds.includes(hold));
  return letter?.body.changes.find((change) => change.student === student)?.now;
}

export async function send() {
  if (sending) return;
  sending = true;
  clearTimeout(retry);
  const delayed = new Set(); // one student's saves must arrive in order
  const isDue = (letter) =>
    !needsDecision(letter) && !studentsOf(letter).some((s) => delayed.has(s));
  let problem = "";
  for (let letter; (letter = letters().find(isDue));) {
    try {
      await deliver(letter);
    } catch (error) {
      problem = error.message;
      if (error.unreachable) break;
      for (const student of studentsOf(letter)) delayed.add(student);
    }
  }
  sending = false;
  failure = problem;
  if (problem) retry = setTimeout(send, RETRY_MS);
  announce();
}

async function deliver(letter) {
  let verdict;
  try {
    const { conflicts } = await call(letter.name, letter.body);
    verdict = conflicts.length > 0 && { conflicts };
  } catch (error) {
    if (!error.refused) throw error;
    verdict = { refusal: error.message };
  }
  // Another tab may have sent it too, and dealt with the reply.
  if (recall(`out:${letter.id}`)) replace(letter, verdict && { ...letter, ...verdict });
  announce("saved");
}

addEventListener("online", send);
addEventListener("storage", () => announce());
addEventListener("beforeunload", (event) => letters().length > 0 && event.preventDefault());

/** Resolves when the saves under way are done or have failed, so that a screen can show them. */
export async function settled() {
  while (sending && !failure) {
    await new Promise((resolve) => outbox.addEventListener("change", resolve, { once: true }));
  }
}
