// Reading, working out and writing marks. The server works each mark out again when it is saved.

const tidy = (value) => Math.round(value * 1e6) / 1e6;
const within = (value, points) => tidy(Math.min(Math.max(value, 0), points));

export const number = (value) => (value === null ? "–" : String(Math.round(value * 100) / 100));
export const signed = (value) => (value < 0 ? "−" : "+") + number(Math.abs(value));
export const outOf = (score, points) => `${number(score)} / ${number(points)}`;
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** NaN unless it is a plain decimal. A comma is a decimal point, except where it may be thousands. */
export function readNumber(text) {
  const plain = text.trim().replace("−", "-");
  if (!/^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(plain) || /[1-9]\d*,\d{3}$/.test(plain)) return NaN;
  return Number(plain.replace(",", "."));
}

export function beforeAdjustment(use, rubric, points) {
  const ticked = rubric.items.filter((item) => use.items.includes(item.id));
  const start = use.from_full ? points : 0;
  return within(
    ticked.reduce((sum, item) => sum + item.points, start),
    points,
  );
}

/** Null if nothing has been given. */
export function scoreOf(given, rubric, points) {
  if (!given.use) return given.score;
  return within(beforeAdjustment(given.use, rubric, points) + given.use.adjustment, points);
}

/** Whether the adjustment would take the mark below 0 or above the points. */
export function overshoots({ use }, rubric, points) {
  if (!use) return false;
  const sum = tidy(beforeAdjustment(use, rubric, points) + use.adjustment);
  return sum < 0 || sum > points;
}
