// The pipeline form. The server renders the whole page for every check, and only what it worked out is taken from
// that: faults, summaries and the choices of wires. Nothing that is typed in is ever replaced.

const form = document.getElementById("pipeline-form");
const byId = (id) => document.getElementById(id);
const announce = (text) => (byId("pipeline-news").textContent = text);

let edits = 0; // An answer about an earlier state of the form is dropped.
let requests = Promise.resolve();
let timer;
const removed = [];

function inTurn(work) {
  requests = requests.then(work).then(
    () => (byId("request-failed").hidden = true),
    (error) => {
      showFailure(error.cause);
      byId("pipeline-status").textContent = "";
    },
  );
}

async function ask(name, value = "") {
  const body = new URLSearchParams(new FormData(form));
  body.set(name, value);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const answer = await response.text();
  const fresh = new DOMParser().parseFromString(answer, "text/html").getElementById(form.id);
  if (!fresh) throw new Error(`The server answered ${response.status}.`, { cause: causeIn(answer) });
  return fresh;
}

function check({ reveal = false, after = 0 } = {}) {
  const asked = ++edits;
  clearTimeout(timer);
  if (reveal) byId("pipeline-status").textContent = "Checking…";
  const work = async () => {
    if (asked !== edits) return;
    const fresh = await ask("check");
    await released;
    if (asked !== edits) return;
    takeFrom(fresh);
    if (reveal) showFault();
  };
  timer = setTimeout(() => inTurn(work), after);
}

// A message that appeared between a press and its release would move the button away from under the pointer.
let released = Promise.resolve();
form.addEventListener("pointerdown", ({ target }) => {
  if (!target.closest("button, summary, label, [type=checkbox]")) return;
  released = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(resolve), { once: true });
    setTimeout(resolve, 1000);
  });
});

function takeFrom(fresh) {
  const pairs = (selector) => [...fresh.querySelectorAll(selector)].map((one) => [one, byId(one.id)]).filter(([, own]) => own);
  for (const [one, own] of pairs("[data-live]")) if (own.innerHTML !== one.innerHTML) own.innerHTML = one.innerHTML;
  for (const [one, own] of pairs("[data-shown]")) own.hidden = one.hidden;
  for (const [one, own] of pairs("[data-wire]")) takeWire(one, own);
  for (const [one, own] of pairs("input[id], select[id], textarea[id], button[id]")) {
    for (const name of ["aria-invalid", "aria-describedby", "aria-label"]) {
      if (one.hasAttribute(name)) own.setAttribute(name, one.getAttribute(name));
      else own.removeAttribute(name);
    }
  }
  for (const error of form.querySelectorAll(".field-error")) error.remove();
  for (const error of fresh.querySelectorAll(".field-error")) {
    const field = byId(error.id.replace(/_error$/, ""))?.closest(".field");
    field?.insertBefore(error, field.querySelector(".hint"));
  }
}

function takeWire(fresh, own) {
  const offered = (wire) =>
    JSON.stringify([...wire.querySelectorAll("select")].map((list) => [list.value, ...[...list.options].map((one) => one.value + one.text)]));
  if (offered(fresh) === offered(own)) return;
  const focused = own.contains(document.activeElement) && document.activeElement.id;
  own.innerHTML = fresh.innerHTML;
  if (focused) (byId(focused) ?? own.querySelector("select")).focus();
}

function showFault() {
  const fault = form.querySelector(".note.error, .field-error");
  if (!fault) return;
  for (let fold = fault.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  const control = fault.closest(".field")?.querySelector("input, select, textarea") ?? fault.closest("details")?.querySelector("summary");
  control?.focus({ preventScroll: true });
  fault.scrollIntoView({ block: "center" });
}

function add(choice) {
  inTurn(async () => {
    const added = (await ask("add", choice)).querySelector("[data-new]");
    byId(added.parentElement.id).append(added);
    if (added.matches(".stage-card")) byId("add-stage").open = false;
    added.querySelector("input[type=text]").focus({ preventScroll: true });
    added.scrollIntoView({ block: "nearest" });
    check();
  });
}

function move(button) {
  const card = button.closest("[data-item]");
  // It is the neighbour that moves, so the button keeps the focus.
  if (button.dataset.move === "up") card.previousElementSibling && card.after(card.previousElementSibling);
  else card.nextElementSibling && card.before(card.nextElementSibling);
  const cards = [...card.parentElement.children];
  button.scrollIntoView({ block: "nearest" });
  announce(`Now stage ${cards.indexOf(card) + 1} of ${cards.length}.`);
  check({ after: 250 });
}

function drop(button) {
  const item = button.closest("[data-item]");
  const near = item.matches(".stage-card") ? (item.nextElementSibling ?? byId("add-stage")) : byId("add-input");
  near.querySelector("summary, button").focus();
  removed.push([item, item.parentElement, [...item.parentElement.children].indexOf(item)]);
  item.remove();
  byId("undo-removal").hidden = false;
  announce("Removed.");
  check();
}

function putBack() {
  const [item, list, position] = removed.pop();
  list.insertBefore(item, list.children[position] ?? null);
  item.querySelector("summary, input[type=text]").focus();
  byId("undo-removal").hidden = !removed.length;
  check();
}

// A wire holds its source's key, but a setting such as a teacher holds the name.
function rename(input) {
  const [before, after] = [(input.dataset.was ?? input.defaultValue).trim(), input.value.trim()];
  const isTaken = [...form.querySelectorAll("[data-name]")].some((other) => other !== input && other.value.trim() === after);
  if (!after || isTaken) return;
  input.dataset.was = after;
  for (const setting of form.querySelectorAll("[data-names-model]")) {
    if (setting.value.trim() === before) setting.value = after;
  }
  const asValue = (text, colon, name) => (name === before ? colon + JSON.stringify(after) : text);
  for (const table of form.querySelectorAll("[data-names-models]")) {
    table.value = table.value.replace(/(:\s*)"([^"]*)"/g, asValue);
  }
}

form.addEventListener("click", ({ target }) => {
  if (target.matches("[data-move]")) move(target);
  if (target.matches("[data-drop]")) drop(target);
  if (target.matches("[data-show-fault]")) showFault();
  if (target.id === "undo-removal") putBack();
});

form.addEventListener("change", ({ target }) => {
  if (target.matches("[data-name]")) rename(target);
  check({ after: 250 });
});

form.addEventListener("submit", (event) => {
  const { name, value } = event.submitter ?? {};
  if (name === "add") add(value);
  else if (name === "check") check({ reveal: true });
  else return;
  event.preventDefault();
});

showFault();
