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

/** Enter calls `submit`. It returns nothing, or a message or `problemWith` to keep the form open. */
export function openForm(title, fields, action, submit) {
  const problem = h("p.problem", { role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const form = h("form", fields, problem, h(".buttons", cancel, h("button.primary", action)));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const found = await submit();
    if (!found) return dialog.close();
    fill(problem, found.message ?? found);
    if (found.input) found.input.closest(".field").after(problem);
    found.input?.focus();
    found.input?.select();
  };
  const dialog = openDialog(title, form);
  return dialog;
}

export const problemWith = (input, message) => ({ input, message });
export const field = (label, input) => h("label.field", label, input);
