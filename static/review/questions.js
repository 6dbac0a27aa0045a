// Which question the answer keys apply to.

export class Questions {
  constructor(form) {
    this.form = form;
    form.addEventListener("focusin", ({ target }) => this.mark(target.closest("[data-question]")));
    // On a radio button, the arrow keys that are meant to scroll would change the answer.
    form.addEventListener("click", ({ target, isTrusted }) => {
      if (isTrusted && this.wasPointed && target.matches("[type=radio]")) target.closest("[data-question]")?.focus({ preventScroll: true });
    });
    form.addEventListener("pointerdown", () => (this.wasPointed = true));
    form.addEventListener("keydown", () => (this.wasPointed = false));
    this.counter = form.querySelector("[data-answered]");
    form.addEventListener("change", ({ target }) => {
      target.closest("[data-question]")?.querySelector(".field-error")?.remove();
      this.count();
    });
    this.count();
  }

  get all() {
    return [...this.form.querySelectorAll("[data-question]:not([hidden])")];
  }

  count() {
    const required = this.all.filter((each) => each.matches("[data-required]"));
    const answered = required.filter((each) => each.querySelector(":checked"));
    if (this.counter && required.length > 1) this.counter.textContent = `${answered.length} of ${required.length} answered`;
  }

  get unanswered() {
    return this.all.find((each) => each.matches("[data-required]") && !each.querySelector(":checked"));
  }

  // The focus stays outside the questions, so that the arrow keys scroll the reply.
  begin() {
    const faulty = this.all.find((each) => each.querySelector(".field-error"));
    if (faulty) return this.go(faulty);
    this.mark(this.unanswered ?? this.all[0]);
    // A draft may resume far down the list. Only the list scrolls, so the reply is still read from its start.
    const list = this.current?.closest(".questions");
    if (this.current !== this.all[0]) list?.scrollBy(0, this.current.getBoundingClientRect().top - list.getBoundingClientRect().top);
  }

  mark(question) {
    if (!question) return;
    this.current?.classList.remove("current");
    this.current = question;
    question.classList.add("current");
  }

  go(question) {
    if (!question) return;
    question.focus({ preventScroll: true });
    (question.closest(".reply") ?? question).scrollIntoView({ block: "nearest" });
  }

  move(by) {
    this.go(this.all[this.all.indexOf(this.current) + by] ?? this.current);
  }

  // Whether the key meant something here.
  answer(key) {
    const control = [...(this.current?.querySelectorAll("[data-answer-key]") ?? [])].find((each) => each.dataset.answerKey === key);
    if (!control) return false;
    const input = control.querySelector("input");
    (input ?? control).click();
    const box = [...this.current.querySelectorAll("textarea")].find((each) => each.offsetParent);
    if (key === "w" && box) box.focus();
    else this.move(input?.type === "radio" ? 1 : 0);
    return true;
  }

  // Whether all that is required has an answer. If not, the first gap is pointed out.
  check() {
    const gap = this.unanswered;
    if (gap && !gap.querySelector(".field-error")) {
      const error = Object.assign(document.createElement("p"), { className: "field-error", role: "alert" });
      error.textContent = "Choose an answer.";
      gap.querySelector(".answers").after(error);
    }
    this.go(gap);
    return !gap;
  }
}
