function offerComparison() {
  const button = document.getElementById("compare-ticked");
  if (button) button.disabled = document.querySelectorAll("[name=ticked]:checked").length !== 2;
}

// Going back restores the ticks with no change event.
for (const name of ["change", "htmx:afterSettle", "pageshow"]) addEventListener(name, offerComparison);
