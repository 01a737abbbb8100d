// Modal dialogues. Escape closes them, and the desk's keys rest while one is open.

import { button, fill, h } from "./dom.js";

export function openDialog(title, ...children) {
  const dialog = h("dialog", h("h2", title), children);
  dialog.addEventListener("close", () => {
    dialog.remove();
    document.querySelector("button:focus:not(dialog *)")?.blur(); // or Enter would press it again
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Enter calls `submit`. It returns a message that keeps the form open, or nothing. */
export function openForm(title, fields, action, submit) {
  const problem = h("p.problem", { role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const form = h("form", fields, problem, h(".buttons", cancel, h("button.primary", action)));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const message = await submit();
    if (message) fill(problem, message);
    else dialog.close();
  };
  const dialog = openDialog(title, form);
  return dialog;
}

export const field = (label, input) => h("label.field", label, input);
