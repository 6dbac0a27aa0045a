// Keeps unsent answers: in the browser at once, in case the server cannot be reached, and on the server soon after.
// Telling the server also renews the lease. The time spent is counted here too.

const SAVE_AFTER_MS = 500;
const RENEW_EVERY_MS = 20_000;
const LONGEST_PAUSE_MS = 180_000;
const CLOCK_SLACK_MS = 1000;
const NOT_ANSWERS = ["csrfmiddlewaretoken", "submission"];

// Storage may be full or forbidden, and the server's copy then has to do.
export function stored(name, value) {
  try {
    if (value === undefined) return JSON.parse(localStorage.getItem(name));
    if (value === null) localStorage.removeItem(name);
    else localStorage.setItem(name, JSON.stringify(value));
  } catch {}
  return null;
}

// crypto.randomUUID is only for pages on HTTPS.
const newToken = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export class Draft {
  constructor(form) {
    Object.assign(this, { form, name: `gradeloop-draft-${form.dataset.draft}`, changes: 0, saved: 0 });
    this.activeAt = this.toldAt = performance.now();
    this.restore();
    form.addEventListener("input", () => this.changed());
  }

  restore() {
    const kept = stored(this.name);
    if (!kept) return;
    // The server may have got it only after this page was asked for, as when a reload overtakes the save.
    if (kept.savedAt < performance.timeOrigin - CLOCK_SLACK_MS) return this.forget();
    const values = new URLSearchParams(kept.values);
    for (const field of this.form.querySelectorAll("input[name], textarea[name]")) {
      if (NOT_ANSWERS.includes(field.name)) continue;
      if (field.matches("[type=radio], [type=checkbox]")) field.checked = values.getAll(field.name).includes(field.value);
      else field.value = values.get(field.name) ?? "";
    }
    this.changed();
  }

  changed() {
    // Sent again unchanged, the form makes no second label. Changed, it is an edit, whatever became of the first.
    if (this.wasSent) this.form.elements.submission.value = newToken();
    this.wasSent = false;
    this.changes++;
    this.active();
    const values = new URLSearchParams(new FormData(this.form));
    for (const name of NOT_ANSWERS) values.delete(name);
    stored(this.name, { values: String(values) });
    this.say("");
    this.saveIn(SAVE_AFTER_MS);
  }

  saveIn(milliseconds) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.tellServer(), milliseconds);
  }

  active() {
    const now = performance.now();
    const { seconds } = this.form.elements;
    if (!this.isAway) seconds.value = (Number(seconds.value) + Math.min(now - this.activeAt, LONGEST_PAUSE_MS) / 1000).toFixed(3);
    this.activeAt = now;
    this.isAway = document.hidden;
    if (now - this.toldAt > RENEW_EVERY_MS) this.tellServer();
  }

  async tellServer() {
    const { form, changes } = this;
    // While the form itself is on its way, a draft could land after it and look like an unsaved edit.
    if (!form.dataset.draftUrl || !form.isConnected || this.isTelling || form.matches(".htmx-request")) return;
    this.toldAt = performance.now();
    const isNews = changes > this.saved;
    const body = new FormData(form);
    if (!isNews) body.set("unchanged", "1");
    // One at a time, or an older draft could arrive after a newer one.
    this.isTelling = true;
    const response = await fetch(form.dataset.draftUrl, { method: "POST", body, redirect: "manual" }).catch(() => null);
    this.isTelling = false;
    if (!form.isConnected || changes !== this.changes) return this.saveIn(0);
    if (!isNews) return;
    if (response?.status === 204) {
      this.saved = changes;
      const kept = stored(this.name);
      if (kept) stored(this.name, { ...kept, savedAt: Date.now() });
      return this.say("Draft saved");
    }
    this.say("Draft kept on this device");
    if (!response || response.status === 429 || response.status >= 500) this.saveIn(5000);
  }

  say(words) {
    const status = this.form.querySelector("[data-draft-status]");
    if (status) status.textContent = words;
  }

  sending() {
    this.active();
    this.wasSent = true;
  }

  forget() {
    clearTimeout(this.timer);
    stored(this.name, null);
  }
}
