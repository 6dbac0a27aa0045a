// A part marked data-polled is replaced every few seconds. HTMX gives the focus back to anything with an id;
// whatever else would be lost makes the poll wait for its next turn.

function isInUse(part) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && part.contains(selection.anchorNode);
  const aimedAt = matchMedia("(hover: hover)").matches && part.querySelector("[data-stays-put]:hover");
  return selected || aimedAt || part.matches(":active") || part.querySelector(":focus-visible:not([id])");
}

for (const part of document.querySelectorAll("[data-polled]")) {
  let scrolled = 0;
  part.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.requestConfig.elt.matches("[data-background]") && isInUse(part)) detail.shouldSwap = false;
    scrolled = part.querySelector(".table")?.scrollLeft ?? 0;
  });
  part.addEventListener("htmx:afterSwap", () => part.querySelector(".table")?.scrollTo({ left: scrolled }));
}
