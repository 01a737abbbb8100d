// Building elements. Strings always become text; only `rendered` takes HTML.

export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** For HTML that the server has sanitised. */
export function rendered(html, spec = "div") {
  const element = h(`${spec}.prose`);
  element.innerHTML = html;
  for (const link of element.querySelectorAll("a")) link.target = "_blank";
  return element;
}

export const kbd = (key) => h("kbd", key);

export function button(label, onclick, key, spec = "button") {
  return h(spec, { type: "button", onclick }, key && kbd(key), label);
}

export function table(headings, rows, spec = "table") {
  return h(
    spec,
    h(
      "thead",
      h(
        "tr",
        headings.map((text) => h("th", text)),
      ),
    ),
    h("tbody", rows),
  );
}

export const row = (...cells) =>
  h(
    "tr",
    cells.map((cell) => h("td", cell)),
  );
export const chip = (text, tone = text) => h(`span.chip.${tone.replaceAll(" ", "-")}`, text);
export const empty = (title, ...lines) =>
  h(
    ".empty",
    h("h1", title),
    lines.map((l) => l && h("p", l)),
  );

let toastTimer;

export function toast(text) {
  const element = fill(document.getElementById("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 4000);
}
