// On every page: ids stay text, and a request that fails is shown.

const stockModal = createModal;
createModal = (id, title, body, footer) =>
  stockModal(id, title, typeof body === "string" ? document.createTextNode(body) : body, footer);

// The buttons put an id into their address as it is.
$.ajaxPrefilter((options) => {
  if (options.type.toUpperCase() !== "POST") return;
  const path = options.url.slice(base_url.length);
  options.url = base_url + path.replace(/[#?%\\]/g, encodeURIComponent);
});

function whyItFailed(status, answer) {
  if (answer?.problem) return answer.problem;
  if (status === 0) return "The server does not answer.";
  // An answer of 200 that failed is the login page.
  if ([200, 401, 403].includes(status)) return "You are logged out. Log in again in another tab.";
  return `The server gave error ${status}. Its log says more.`;
}

// The page would go on showing a deadline, a name or a flag as if it had been saved.
$(document).ajaxError((event, response, request) => {
  const method = request.type.toUpperCase();
  if (method === "POST" && !request.url.endsWith("/flag")) return; // buttons have their own
  if (response.statusText === "abort" || leaving) return;
  const why = whyItFailed(response.status, response.responseJSON);
  const modal = createModal("refused-modal", method === "GET" ? "Not loaded" : "Not saved", why);
  if (method === "PUT") modal.on("hidden.bs.modal", () => location.reload());
});

// Leaving a page cancels its requests, which is no failure.
let leaving = false;
addEventListener("beforeunload", () => {
  leaving = true;
  setTimeout(() => (leaving = false), 2000);
});
