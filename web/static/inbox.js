// Keeps a click that was meant for one button from landing on another, and helps with the edit form.
"use strict";

const lastDecided = document.getElementById("last-decided");
const editForm = document.getElementById("edit-form");
const deciders = "#approve, #reject, #settle-succeeded, #settle-failed";
const afterKey = 500, underPointer = 1500; // how long buttons that have just appeared are held, in milliseconds
const readableAt = lastDecided ? performance.now() + afterKey : -Infinity;

let hold;
function holdButtons(time) {
  clearTimeout(hold);
  hold = setTimeout(() => { hold = undefined; showHold(document); }, time);
  showHold(document);
}

function showHold(root) {
  for (const button of root.querySelectorAll(deciders)) button.disabled = hold !== undefined;
}

// The click that led here may be followed by another in the same place.
document.addEventListener("click", (event) => {
  if (event.detail > 0 && event.target.closest("a, button")) sessionStorage.setItem("inbox-click", JSON.stringify([event.x, event.y]));
});
const ledHere = JSON.parse(sessionStorage.getItem("inbox-click"));
sessionStorage.removeItem("inbox-click");
if (ledHere && document.elementFromPoint(...ledHere)?.closest(".actions")) holdButtons(underPointer);
else if (lastDecided || editForm) holdButtons(afterKey);

// A stop that is placed or lifted puts Reject where Approve was, or the reverse.
document.getElementById("call-actions")?.addEventListener("live:part", ({ target, detail: { part } }) => {
  const order = (root) => [...root.querySelectorAll(deciders)].map((button) => button.id).join();
  if (order(part) !== order(target)) holdButtons(underPointer);
  showHold(part);
});

// Typing replaces the number that the edit form starts at, once any draft is in it.
document.addEventListener("DOMContentLoaded", () => {
  document.querySelector(".number[autofocus]")?.addEventListener("focus", (event) => event.target.select(), { once: true });
  document.querySelector(".number:focus")?.select();
});
document.getElementById("cancel-edit")?.addEventListener("click", () => editForm.querySelectorAll("[name^='arg.']").forEach(forgetDraft));
