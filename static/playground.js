// The playground's keys, scrolling and draft. HTMX swaps in the form after each button, and replies as they are written.

import { typeset } from "./review/maths.js";

const main = document.getElementById("main");
const byId = (id) => document.getElementById(id);
const draftKey = () => `draft:${location.pathname}`;
const NEAR_THE_END = 120;
const isAtTheEnd = () => innerHeight + scrollY > document.documentElement.scrollHeight - NEAR_THE_END;
const goToTheEnd = () => byId("turns") && scrollTo(0, document.documentElement.scrollHeight);

main.addEventListener("keydown", (event) => {
  // Enter also confirms a word in an input method, which must not send it.
  if (event.target.name !== "message" || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (event.target.value.trim()) byId("send").click();
});

main.addEventListener("input", ({ target }) => {
  if (target.name === "message") sessionStorage.setItem(draftKey(), target.value);
});

const raw = byId("show-raw");
raw.checked = localStorage.getItem("playground-raw") === "true";
const showRaw = () => localStorage.setItem("playground-raw", main.classList.toggle("shows-raw", raw.checked));
raw.addEventListener("change", showRaw);

// A new chat is nearly always wanted with the same models.
byId("new-chat").addEventListener("click", ({ currentTarget }) => {
  const fields = byId("playground").elements;
  const key = (side) => (fields[side].value === "typed" ? fields[`${side}_name`] : fields[side]).value;
  currentTarget.search = new URLSearchParams({ first: key("first"), second: key("second"), reward: fields.reward.value });
});

let pressed = "";
let sent = "";
main.addEventListener("submit", ({ submitter }) => {
  pressed = submitter?.name === "action" ? submitter.value : (submitter?.name ?? "");
  sent = byId("id_message").value;
}, true);

// What is typed while the form is on its way would go with the form that is replaced.
let typedSince = null;
main.addEventListener("htmx:beforeSwap", ({ target }) => {
  if (target.id !== "playground") return;
  typedSince = byId("id_message").value === sent ? null : byId("id_message").value;
  sessionStorage.removeItem(draftKey());
});
main.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id !== "playground") return;
  const message = byId("id_message");
  if (typedSince !== null) {
    message.value = typedSince.startsWith(sent) ? message.value + typedSince.slice(sent.length) : typedSince;
  }
  sessionStorage.setItem(draftKey(), message.value);
  typeset(main);
  if (["score", "turn"].includes(pressed)) return;
  goToTheEnd();
  const invalid = main.querySelector("[aria-invalid=true]");
  (invalid ?? message).focus({ preventScroll: !invalid });
  message.setSelectionRange(message.value.length, message.value.length);
});
// Stop turns into “Ask again” in the same place, and a double click must not press both.
main.addEventListener("click", (event) => event.detail > 1 && event.target.closest("#chat-buttons") && event.preventDefault());

let following = false;
main.addEventListener("htmx:wsBeforeMessage", () => (following = isAtTheEnd()));
main.addEventListener("htmx:wsAfterMessage", () => {
  typeset(main);
  if (following) goToTheEnd();
});
htmx.config.wsReconnectDelay = (retries) => Math.min(500 * 2 ** retries, 5000);
main.addEventListener("htmx:wsOpen", ({ detail }) => {
  byId("disconnected").hidden = true;
  detail.socketWrapper.send(byId("turns").dataset.sequence);
});
main.addEventListener("htmx:wsClose", ({ detail }) => {
  const signedOut = detail.event.code === 4403;
  if (signedOut) location.reload();
  byId("disconnected").hidden = false;
});

byId("id_message").value ||= sessionStorage.getItem(draftKey()) ?? "";
byId("id_message").focus({ preventScroll: true });
showRaw();
typeset(main);
goToTheEnd();
