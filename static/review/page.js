// The review pages' keyboard, and the parts of the form that is on show. It acts on markup:
//   data-key="s"    pressing S clicks this, or enters it if it is a text box
//   data-answers    a form of questions; with data-draft, what is unsent is kept

import { Draft, stored } from "./draft.js";
import { Highlights } from "./highlights.js";
import { offerJump } from "./jump.js";
import { followMarks } from "./marks.js";
import { typeset } from "./maths.js";
import { Questions } from "./questions.js";

const TEXT_BOX = "textarea, select, input:not([type=radio], [type=checkbox])";
const SHOWS_RAW = "gradeloop-raw";
const SCROLLS = { arrowup: -0.1, arrowdown: 0.1, pageup: -0.8, pagedown: 0.8, " ": 0.8 };
const tasks = new WeakMap();

const scope = () => document.querySelector("dialog[open]") ?? document.body;
const currentTask = () => tasks.get(scope().querySelector("form[data-answers]"));

function showRaw(isRaw) {
  document.body.classList.toggle("shows-raw", isRaw);
  for (const button of document.querySelectorAll("[data-raw]")) button.ariaPressed = isRaw;
  currentTask()?.highlights?.paint();
}

function setUp() {
  for (const dialog of document.querySelectorAll("dialog[data-opens]:not([open])")) {
    dialog.showModal();
    dialog.addEventListener("close", () => dialog.remove());
  }
  for (const toast of document.querySelectorAll(".toast[data-passing]")) setTimeout(() => toast.remove(), 4000);
  showRaw(Boolean(stored(SHOWS_RAW)));
  for (const form of document.querySelectorAll("form[data-answers]")) {
    if (tasks.has(form)) continue;
    const draft = form.dataset.draft ? new Draft(form) : null;
    followMarks(form);
    const replies = [...scope().querySelectorAll("[data-reply]")];
    const highlights = form.elements.spans && replies.length ? new Highlights(form, replies) : null;
    tasks.set(form, { form, draft, highlights, questions: new Questions(form) });
    offerJump(form);
    form.querySelector("[data-start]")?.focus({ preventScroll: true });
    tasks.get(form).questions.begin();
  }
  typeset(document).then(() => currentTask()?.highlights?.paint());
}

// On a keyboard for another script, a key counts as the Latin letter in its place.
function nameOf({ key, code }) {
  const isOtherScript = key.length === 1 && key > "~" && /^(Key|Digit)/.test(code);
  return (isOtherScript ? code.at(-1) : key).toLowerCase();
}

function leaveBox(box, task) {
  const question = box.closest("[data-question]");
  const resting = question ?? task?.form.querySelector("[data-start]");
  if (resting) resting.focus({ preventScroll: true });
  else box.blur();
  if (question?.querySelector("[type=radio]:checked")) task?.questions.move(1);
}

// Whether the key was ours.
function press(event, task) {
  const key = nameOf(event);
  const { target } = event;
  const control = [...scope().querySelectorAll("[data-key]")].find((each) => each.dataset.key === key && each.offsetParent);
  if (key === "enter" && (event.ctrlKey || event.metaKey)) return Boolean(control) && (control.click(), true);
  if (event.ctrlKey || event.metaKey || event.altKey) return false;
  if (target.matches(TEXT_BOX)) {
    const leaves = key === "escape" || (key === "enter" && target.matches("[data-answers] input"));
    if (leaves) leaveBox(target, task);
    return leaves;
  }
  if (task?.highlights?.picker.isOpen) return task.highlights.picker.press(event), !/^f\d/.test(key); // F5 is the browser's.
  if (key === "enter" && target.matches("a, button, summary")) return false;
  // The questions have a scroll bar of their own, but it is the reply that is being read.
  if (key in SCROLLS && target.matches("[data-question]")) {
    const page = target.closest("dialog") ?? document.scrollingElement;
    return page.scrollBy(0, SCROLLS[key] * page.clientHeight * (event.shiftKey && key === " " ? -1 : 1)), true;
  }
  if (task && (key === "j" || key === "k")) return task.questions.move(key === "j" ? 1 : -1), true;
  // A key that is held down, or pressed while the next item is on its way, must not answer what nobody has read.
  if (event.repeat || task?.form.matches(".htmx-request, :has(.htmx-request)")) return Boolean(control);
  if (task?.questions.answer(key)) return true;
  if (control?.matches(TEXT_BOX)) control.focus();
  else control?.click();
  return Boolean(control);
}

document.addEventListener("keydown", (event) => {
  if (event.key && !event.isComposing && press(event, currentTask())) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (button.matches("[data-raw]")) {
    const isRaw = !document.body.matches(".shows-raw");
    stored(SHOWS_RAW, isRaw || null);
    showRaw(isRaw);
  }
  if (button.matches("[data-close]")) button.closest("dialog").close();
  if (button.dataset.shows) document.getElementById(button.dataset.shows).showModal();
  const task = tasks.get(button.form);
  if (!task || button.type !== "submit") return;
  // The second half of a double click would land on the next item.
  if (event.detail > 1 || (button.dataset.key === "enter" && !task.questions.check())) event.preventDefault();
  else task.draft?.sending();
});

document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  const task = tasks.get(detail.requestConfig?.elt);
  if (task && detail.xhr.getResponseHeader("X-Kept")) task.draft?.forget();
});
for (const failure of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) {
  document.addEventListener(failure, ({ target, detail }) => {
    const notice = target.querySelector(":scope[data-answers] [data-not-saved]");
    if (notice) showFailure(causeIn(detail.xhr?.responseText), notice);
  });
}

for (const activity of ["keydown", "pointerdown", "scroll", "visibilitychange"]) {
  document.addEventListener(activity, () => currentTask()?.draft?.active(), { capture: true, passive: true });
}
document.addEventListener("selectionchange", () => currentTask()?.highlights?.selectionChanged());
document.addEventListener("htmx:afterSwap", setUp);
setUp();
