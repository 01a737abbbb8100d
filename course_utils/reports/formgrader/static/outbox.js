// A mark or comment stays in the browser's storage until the server has it.
//
// A draft is {url, key, value, was, label, page}. One that failed also has `problem`, and `stuck`
// if sending it again would not help. In a conflict it has `theirs`.

const outbox = {
  PREFIX: "formgrader-unsaved:",
  RETRY_MS: 3000,
  sending: new Set(),
  inMemory: new Map(), // the drafts that the browser refused to store
  events: new EventTarget(), // "saved", "discarded", and "settled" after any change

  name: ({ url, key }) => `${outbox.PREFIX}${url}:${key}`,

  get(name) {
    if (this.inMemory.has(name)) return this.inMemory.get(name);
    try {
      return JSON.parse(localStorage.getItem(name));
    } catch {
      return null;
    }
  },

  all() {
    const names = new Set(this.inMemory.keys());
    try {
      for (const name of Object.keys(localStorage)) names.add(name);
    } catch {} // storage is switched off
    return [...names].filter((name) => name.startsWith(this.PREFIX)).sort().map(this.get, this);
  },

  keep(draft) {
    this.forget(draft);
    try {
      localStorage.setItem(this.name(draft), JSON.stringify(draft));
    } catch {
      this.inMemory.set(this.name(draft), draft);
    }
  },

  forget(draft) {
    this.inMemory.delete(this.name(draft));
    try {
      localStorage.removeItem(this.name(draft));
    } catch {}
  },

  add(draft) {
    const earlier = this.get(this.name(draft));
    this.keep(earlier ? { ...draft, was: earlier.was } : draft);
    this.send(this.name(draft));
  },

  async send(name) {
    const draft = this.get(name);
    if (!draft || this.sending.has(name)) return;
    this.sending.add(name);
    const { status, answer } = await this.put(draft);
    this.sending.delete(name);
    const latest = this.get(name);
    const isSaved = status === 200 && answer !== null;
    if (latest && latest.value !== draft.value) {
      if (isSaved) this.keep({ ...latest, was: answer[draft.key] });
      this.send(name);
    } else if (isSaved) {
      this.forget(draft);
    } else if (latest && !leaving) {
      const stuck = Boolean(answer?.problem) && status < 500;
      this.keep({ ...latest, problem: whyItFailed(status, answer), stuck, theirs: answer?.theirs });
    }
    if (isSaved) this.announce("saved", { draft, answer });
    this.show();
  },

  async put({ url, key, value, was }) {
    const body = JSON.stringify({ [key]: value, was: { [key]: was } });
    try {
      const response = await fetch(url, {
        method: "PUT",
        headers: { "X-XSRFToken": getCookie("_xsrf") },
        body,
        keepalive: body.length < 10000, // it outlives the page, but browsers limit its size
        signal: AbortSignal.timeout(15000),
      });
      return { status: response.status, answer: await response.json().catch(() => null) };
    } catch {
      return { status: 0, answer: null };
    }
  },

  retry() {
    for (const draft of this.all()) if (!draft.stuck) this.send(this.name(draft));
  },

  announce(kind, detail) {
    this.events.dispatchEvent(new CustomEvent(kind, { detail }));
  },

  show() {
    const failed = this.all().filter((draft) => draft.problem);
    const state = JSON.stringify(failed);
    if (state !== this.shown) {
      this.shown = state;
      $("#unsaved").remove();
      if (failed.length) {
        const lines = failed.map((draft) => this.line(draft));
        $('<div id="unsaved" class="alert alert-danger" role="alert">').append(lines).appendTo("body");
      }
    }
    this.announce("settled");
  },

  line(draft) {
    const button = (text, action) =>
      $('<button class="btn btn-default btn-xs">').text(text).on("click", action);
    const line = $("<p>").append(
      $("<b>").text("Not saved: "),
      $("<a>").attr("href", draft.page).text(draft.label),
      $("<span>").text(`. ${draft.problem} ${draft.stuck ? "" : "It is kept here, and sent again."}`),
    );
    const inConflict = draft.theirs !== undefined;
    if (inConflict) {
      line.append(
        $("<span>").text(`Theirs: “${draft.theirs ?? ""}”. Yours: “${draft.value}”.`),
        button("Save mine", () => {
          this.keep({ ...draft, was: draft.theirs, stuck: false });
          this.send(this.name(draft));
        }),
      );
    }
    return line.append(
      button(inConflict ? "Keep theirs" : "Discard", () => {
        this.forget(draft);
        this.announce("discarded", { draft });
        this.show();
      }),
    );
  },
};

$(() => {
  outbox.show();
  outbox.retry();
  setInterval(() => outbox.retry(), outbox.RETRY_MS);
});
addEventListener("storage", () => outbox.show());
