// Small behaviours that any page can ask for with a data attribute.

document.addEventListener("click", async ({ target }) => {
  const removed = target.closest("[data-remove]")?.closest(".method");
  if (removed) {
    removed.parentElement.nextElementSibling.querySelector("button").focus();
    removed.remove();
  }

  const copy = target.closest("[data-copy]");
  if (copy) {
    const input = document.getElementById(copy.dataset.copy);
    input.select();
    // Browsers offer the clipboard only to pages on HTTPS or localhost; elsewhere the selection has to do.
    await navigator.clipboard?.writeText(input.value);
    copy.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

// A button with data-busy shows that it is working, and a second click cannot send the form again.
document.addEventListener("submit", ({ submitter }) => {
  if (!submitter?.dataset.busy) return;
  const label = submitter.textContent;
  submitter.textContent = submitter.dataset.busy;
  submitter.disabled = true;
  window.addEventListener("pagehide", () => Object.assign(submitter, { textContent: label, disabled: false }));
});

// A rate that suits LoRA would wreck a full fine-tune, so it does not outlive the choice it was made for.
document.addEventListener("change", ({ target }) => {
  if (target.name !== "tuning") return;
  target.form.elements.learning_rate.value = "";
  mirrorInputs();
});

function mirrorInputs() {
  for (const mirror of document.querySelectorAll("[data-mirror]")) {
    const input = document.getElementById(mirror.dataset.mirror);
    mirror.textContent = input.value || input.placeholder.toLowerCase() || "the default";
  }
  // One part counts only while an input is not above 0, and another only until an input is changed.
  for (const part of document.querySelectorAll("[data-unless]")) {
    part.hidden = Number(document.getElementById(part.dataset.unless).value) > 0;
  }
  for (const part of document.querySelectorAll("[data-while]")) {
    const input = document.getElementById(part.dataset.while);
    part.hidden = input.value !== input.defaultValue;
  }
}
document.addEventListener("input", mirrorInputs);
mirrorInputs();

document.addEventListener("htmx:afterSettle", ({ target }) => {
  mirrorInputs();
  if (target.matches(".methods")) target.lastElementChild?.querySelector("input[type=text], button")?.focus();
  if (target.id === "try-result") target.scrollIntoView({ block: "nearest" });
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const notice = document.getElementById("request-failed");
  if (notice && detail.successful) notice.hidden = true;
});
for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(failure, ({ target, detail }) => {
    if (!target.matches("[data-background]")) showFailure(causeIn(detail.xhr.responseText));
  });
}

// The server answers a request that is past a limit with {"message": "…"}.
function causeIn(answer) {
  try {
    return JSON.parse(answer).message ?? "";
  } catch {
    return "";
  }
}

function showFailure(cause, notice = document.getElementById("request-failed")) {
  const words = notice.querySelector("[data-cause]") ?? notice;
  words.dataset.usual ??= words.textContent;
  words.textContent = cause || words.dataset.usual;
  notice.hidden = false;
}

document.querySelector("[aria-invalid=true]")?.focus();
