// Finding a term among many, and naming one for another to read.

const search = document.getElementById("term-search");

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const families = [...document.querySelectorAll(".term-family")];
  for (const family of families) {
    const choices = [...family.querySelectorAll("button")];
    for (const choice of choices) {
      const text = `${choice.textContent} ${choice.dataset.words}`.toLowerCase();
      choice.hidden = !words.every((word) => text.includes(word));
    }
    const found = choices.filter((choice) => !choice.hidden).length;
    family.querySelector("[data-count]").textContent = found;
    family.hidden = !found;
    family.open ||= words.length > 0 && !family.hidden;
  }
  document.getElementById("no-such-term").hidden = families.some((family) => !family.hidden);
});

// Enter would save the reward.
search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());

document.addEventListener("focusin", ({ target }) => {
  if (target.list?.id !== "terms-above") return;
  const terms = [...document.querySelectorAll("#terms-methods > .method")];
  const names = terms.slice(0, terms.indexOf(target.closest(".method"))).map((term) => {
    const key = term.querySelector("[name=terms]").value;
    return target.form.elements[`${key}-name`].value || target.form.elements[`${key}-kind`].value;
  });
  target.list.replaceChildren(...names.map((name) => new Option(name)));
});
