// Calls to the server, and the desk's addresses.

import { marker, page, showsNames, tab } from "./memory.js";

const UNREACHABLE = "The desk's server cannot be reached.";
const SIGNED_OUT =
  "You are signed out. Open the desk again from the address that its server printed.";

/** Rejects with an Error that has `refused` if repeating the call cannot help. */
export async function call(name, body = {}, options = {}) {
  let response, text;
  try {
    response = await fetch(`${page.base}api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-XSRFToken": page.xsrf },
      body: JSON.stringify({ who: marker(), tab, names: showsNames(), ...body }),
      signal: AbortSignal.timeout(60_000),
      redirect: "error",
      ...options,
    });
    text = await response.text();
  } catch {
    throw Object.assign(new Error(UNREACHABLE), { unreachable: true });
  }
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const reply = isJson ? JSON.parse(text) : { message: `The server answered ${response.status}.` };
  if (response.ok && isJson) return reply;
  throw Object.assign(new Error(), reply, response.status === 403 && { message: SIGNED_OUT });
}

const path = (parts) => parts.filter(Boolean).map(encodeURIComponent).join("/");

export const address = (...parts) => (parts.length ? `${page.base}in/${path(parts)}` : page.base);
export const pageAddress = (...parts) => `${page.base}pages/${path(parts)}`;

export function go(to) {
  history.pushState(null, "", to);
  redraw();
}

export const redraw = () => dispatchEvent(new Event("popstate"));
