// The pages of pipelines ask for their #live part again and again. This keeps that from getting in a reader's way.

const live = () => document.getElementById("live");
const focusables = () => [...live().querySelectorAll("a[href], button, summary, [tabindex]")];
const identity = (element) => element.id || element.getAttribute("href") || element.textContent;
const headline = () => live().querySelector("[data-announced]")?.dataset.announced ?? "";

let shown = "";
let announced = headline();
let restore = null;

function isInUse() {
  const selection = getSelection();
  return live().matches(":active") || (!selection.isCollapsed && live().contains(selection.anchorNode));
}

// Returns a function that gives the new part the old one's focus, open details and scrolling.
function remember() {
  const focused = live().contains(document.activeElement) ? identity(document.activeElement) : null;
  const alike = () => focusables().filter((element) => identity(element) === focused);
  const place = alike().indexOf(document.activeElement);
  const parts = [...live().querySelectorAll("details[id], div[id]")].map(({ id, open, scrollLeft, scrollTop }) => {
    return [id, open === undefined ? { scrollLeft, scrollTop } : { open }];
  });
  return () => {
    for (const [id, state] of parts) Object.assign(document.getElementById(id) ?? {}, state);
    (alike()[place] ?? alike()[0])?.focus({ preventScroll: true });
  };
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt.id !== "live" || !detail.shouldSwap) return;
  const wasSteered = detail.requestConfig.triggeringEvent?.type === "steered";
  detail.shouldSwap = detail.serverResponse !== shown && (wasSteered || !isInUse());
  if (!detail.shouldSwap) return;
  shown = detail.serverResponse;
  restore = remember();
});

document.addEventListener("htmx:afterSwap", () => {
  restore?.();
  restore = null;
  if (headline() !== announced) document.getElementById("announcement").textContent = announced = headline();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.requestConfig.elt.id === "live") document.getElementById("disconnected").hidden = Boolean(detail.successful);
});

// Stop turns into Resume in the same place, and a double click must not press both.
document.addEventListener("click", (event) => event.detail > 1 && event.target.id === "steer" && event.stopPropagation(), true);
