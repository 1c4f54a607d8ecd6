// Holds the buttons of a call that nobody can have read yet, and helps with the edit form.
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
