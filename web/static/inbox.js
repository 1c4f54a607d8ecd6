// Holds the buttons of a call that nobody can have read yet, and helps with the edit form and with comments.
"use strict";
/* global forgetDraft, hold, underLeadingClick */

const lastDecided = document.getElementById("last-decided");
const editForm = document.getElementById("edit-form");
const deciders = "#approve, #give-standing, #reject, #settle-succeeded, #settle-failed";
const firstGlance = 500; // milliseconds
const readableAt = lastDecided ? performance.now() + firstGlance : -Infinity;

if (underLeadingClick(".actions")) hold(deciders);
else if (lastDecided || editForm) hold(deciders, firstGlance);

// A stop that is placed or lifted puts Reject where Approve was, or the reverse.
// This listens in the capturing phase, so that the hold is there when hold.js sees the part.
document.addEventListener("live:part", ({ target, detail: { part } }) => {
  const order = (root) => [...root.querySelectorAll(deciders)].map((button) => button.id).join();
  if (order(part) !== order(target)) hold(deciders);
}, true);

// Typing replaces the number that the edit form starts at, once any draft is in it.
document.addEventListener("DOMContentLoaded", () => {
  document.querySelector(".number[autofocus]")?.addEventListener("focus", (event) => event.target.select(), { once: true });
  document.querySelector(".number:focus")?.select();
});
document.getElementById("cancel-edit")?.addEventListener("click", () => editForm.querySelectorAll("[name^='arg.']").forEach(forgetDraft));

// writeComment opens the form for a question or an answer, and reports whether there is one.
function writeComment() {
  const ask = document.getElementById("ask");
  if (!ask?.checkVisibility()) return false;
  ask.open = true;
  ask.querySelector("textarea").focus({ preventScroll: true });
  ask.scrollIntoView({ block: "center" });
  return true;
}

document.addEventListener("click", (event) => {
  if (event.target.closest("#to-comments, #ask:not([open]) summary") && writeComment()) event.preventDefault();
});

// A question that was typed and not sent stays in sight.
function showCommentDraft() {
  if (document.getElementById("comment-text")?.value) document.getElementById("ask").open = true;
}
document.addEventListener("DOMContentLoaded", showCommentDraft);
