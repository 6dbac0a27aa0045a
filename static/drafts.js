// Keeps the editor's form on the server as a draft, shortly after each change.
(() => {
  const form = document.querySelector("[data-autosave]");
  const url = form.dataset.autosave;
  const [state, taken, discard] = ["draft-state", "draft-taken", "discard"].map((id) => document.getElementById(id));
  const typed = () => new URLSearchParams(new FormData(form)).toString();
  const post = (body) => fetch(url, { method: "POST", body: new URLSearchParams(body), redirect: "error" });

  const WAITING = "Keeping your draft…";
  let kept = typed();
  let timer = null;
  let sending = null;
  let leaving = false;
  let failing = false;

  async function send(extra = "") {
    const body = typed();
    if (body === kept && !extra) {
      if (state.textContent === WAITING) state.textContent = "";
      return;
    }
    let cause = "";
    try {
      const response = await post(body + extra);
      const { message } = await response.json();
      if (!response.ok && response.status !== 409) throw new Error((cause = message));
      taken.hidden = response.ok;
      taken.firstElementChild.textContent = response.ok ? "" : message;
      state.textContent = response.ok ? message : "";
      failing = !response.ok;
      if (response.ok) kept = body;
      discard.hidden = false;
    } catch {
      failing = true;
      state.textContent = `Your latest changes have not reached the server. ${cause || "Trying again…"}`;
      sendSoon(5000);
    }
    state.classList.toggle("field-error", failing);
  }

  // One at a time, so that an older draft cannot arrive after a newer one.
  function sendNow(extra) {
    const turn = Promise.resolve(sending).then(() => leaving || send(extra));
    sending = turn;
    turn.then(() => sending === turn && (sending = null));
  }

  function sendSoon(delay) {
    clearTimeout(timer);
    timer = setTimeout(sendNow, delay);
  }

  form.addEventListener("input", () => {
    if (!failing) state.textContent = WAITING;
    sendSoon(500);
  });

  taken.addEventListener("click", ({ target }) => {
    if (target.value === "mine") sendNow("&take_over=1");
    if (target.value === "theirs") {
      leaving = true;
      location.assign(location.pathname + location.search);
    }
  });

  for (const ending of [form, discard]) {
    ending.addEventListener("submit", async (event) => {
      if (ending === discard && !leaving && !confirm("Discard everything that you have not saved?")) return event.preventDefault();
      leaving = true;
      if (!sending) return;
      // An autosave that arrived after this would bring the draft back.
      event.preventDefault();
      event.stopPropagation();
      await sending;
      setTimeout(() => ending.requestSubmit(event.submitter));
    });
  }

  // After a refused save, a reload would send the form again as it was then. This makes it fetch the draft instead.
  history.replaceState(null, "");
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  addEventListener("beforeunload", (event) => {
    if (leaving || typed() === kept) return;
    if (failing || !navigator.sendBeacon(url, new URLSearchParams(typed()))) event.preventDefault();
    if (taken.hidden) sessionStorage.setItem(url, JSON.stringify({ body: typed(), at: Date.now() }));
  });

  // A reload can reach the server before the last keystrokes do. Then this page is stale, so it waits for them.
  const last = JSON.parse(sessionStorage.getItem(url));
  sessionStorage.removeItem(url);
  if (last && performance.timeOrigin - last.at < 5000) {
    form.inert = leaving = true;
    post(last.body).finally(() => location.reload());
  }
})();
