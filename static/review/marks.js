// Where each reply is marked correct or not, only the questions that the marks leave open are shown.
// The server decides the same for itself, and ignores the rest.

const questionOf = (input) => input?.closest("[data-question]");

export function followMarks(form) {
  const correction = form.querySelector("[data-own-reply]");
  if (!correction) return;
  const first = (name) => form.querySelector(`[name="${name}"]`);
  const names = [...new Set([...form.querySelectorAll('[name^="correct_"]')].map(({ name }) => name))];
  // A gold item may leave any question out.
  const isStrict = questionOf(first(names[0])).matches("[data-required]");

  function ask(question, isShown, isNeeded) {
    if (!question) return;
    const isRequired = isStrict && isShown && isNeeded;
    question.hidden = !isShown;
    question.toggleAttribute("data-required", isRequired);
    question.querySelector("[data-optional]").hidden = isRequired;
    if (!isRequired) question.querySelector(".field-error")?.remove();
  }

  function follow() {
    const marks = names.map((name) => form.elements[name].value);
    const correct = marks.filter((mark) => mark === "1").length;
    const areMarked = !isStrict || marks.every(Boolean);
    correction.hidden = !areMarked || correct > 0;
    ask(questionOf(first("preference")), areMarked && correct !== 1, correct > 1);
    marks.forEach((mark, at) => ask(questionOf(first(`place_${at + 1}`)), areMarked && mark === "1" && correct > 1, true));
  }

  form.addEventListener("change", follow);
  follow();
}
