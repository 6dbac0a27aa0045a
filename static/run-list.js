// Ticked runs are kept for the tab, so that they outlast polling, searching, sorting and paging.

const results = document.getElementById("run-results");
const comparing = document.getElementById("compare-runs");
const untick = document.getElementById("untick");
const ticked = new Set(JSON.parse(sessionStorage.getItem("ticked-runs")));

function tickedSentence(unseen) {
  const most = Number(comparing.dataset.most);
  if (!ticked.size) return "Tick runs to compare them.";
  const count = `${ticked.size} ticked${unseen ? `, ${unseen} not shown here` : ""}.`;
  if (ticked.size === 1) return `${count} One run is compared with its base model.`;
  return ticked.size > most ? `${count} Up to ${most} can be compared.` : count;
}

function showTicks() {
  sessionStorage.setItem("ticked-runs", JSON.stringify([...ticked]));
  const boxes = [...results.querySelectorAll("[name=run]")];
  for (const box of boxes) box.checked = ticked.has(box.value);
  const status = document.getElementById("ticked-count");
  const sentence = tickedSentence(ticked.size - boxes.filter((box) => box.checked).length);
  if (status.textContent !== sentence) status.textContent = sentence; // A screen reader would repeat it at each poll.
  comparing.querySelector(".primary").disabled = !ticked.size || ticked.size > Number(comparing.dataset.most);
  comparing.hidden = !boxes.length && !ticked.size;
  untick.hidden = !ticked.size;
}

results.addEventListener("change", ({ target }) => {
  if (target.checked) ticked.add(target.value);
  else ticked.delete(target.value);
  showTicks();
});
untick.addEventListener("click", () => {
  ticked.clear();
  showTicks();
  results.querySelector("[name=run]")?.focus({ preventScroll: true });
});
comparing.addEventListener("formdata", ({ formData }) => {
  formData.delete("run");
  for (const run of ticked) formData.append("run", run);
});
results.addEventListener("htmx:afterSwap", showTicks);
showTicks();
