// What the browser keeps for this course between page loads.

export const page = document.documentElement.dataset;
const prefix = `desk:${page.course}:`;

export const recall = (name) => JSON.parse(localStorage.getItem(prefix + name));
export const remember = (name, value) => localStorage.setItem(prefix + name, JSON.stringify(value));
export const forget = (name) => localStorage.removeItem(prefix + name);

export function recallAll(kind) {
  const names = Object.keys(localStorage).filter((key) => key.startsWith(prefix + kind));
  return names.map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean);
}

export const newId = () =>
  [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(36)).join("");

// The id is stored only while no page uses it. So a reload keeps it, and a copy of the tab does not.
export const tab = sessionStorage.getItem("desk-tab") ?? newId();
addEventListener("pageshow", () => sessionStorage.removeItem("desk-tab"));
addEventListener("pagehide", () => sessionStorage.setItem("desk-tab", tab));
sessionStorage.removeItem("desk-tab");

export const marker = () => page.knownName || recall("who") || "";
export const showsNames = () => sessionStorage.getItem("desk-names") === "true";
export const toggleNames = () => sessionStorage.setItem("desk-names", !showsNames());
