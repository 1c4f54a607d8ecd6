// Forms that are sent once, keep what was typed, and say when they fail.
"use strict";
/* global onPage, tab */

const { user: signedIn, path: pageOfForm } = document.documentElement.dataset;

// Reloading a page that a POST drew asks for a page, instead of sending the form again.
if (pageOfForm) history.replaceState(null, "", pageOfForm);

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (leaving && event.target.method === "post" || question && !confirm(question)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

// The second click of a double click must not press a button of the next page.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button:not([type=button])")) event.preventDefault();
}, true);

// While a form's answer is on its way, no other is sent. The wait has an end, since the reader may stop it.
let leaving;
function stay() {
  clearTimeout(leaving);
  leaving = undefined;
  document.documentElement.classList.remove("leaving");
}

addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  leaving = setTimeout(stay, 10000);
  document.documentElement.classList.add("leaving");
});
addEventListener("pageshow", (event) => {
  stay();
  // Whoever goes back to a form and sends it again means it.
  if (event.persisted) for (const once of document.getElementsByName("once")) once.value += "+";
});

// A field with data-draft keeps its text for this user and tab.
const draftKey = (field) => `draft ${signedIn} ${field.dataset.draft}`;
const saveDraft = (field) => tab.storage().setItem(draftKey(field), field.value);
const forgetDraft = (field) => tab.storage().removeItem(draftKey(field));

function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    const draft = tab.storage().getItem(draftKey(field));
    if (draft !== null && draft !== field.value) field.value = draft;
  }
}

document.addEventListener("input", ({ target }) => target.dataset.draft && saveDraft(target));
onPage(restoreDrafts);
document.addEventListener("htmx:after:swap", restoreDrafts);

// A request that fails on the way replaces nothing, least of all with a proxy's error page.
function sayNoAnswer() {
  document.getElementById("trouble").replaceChildren(document.getElementById("no-answer").content.cloneNode(true));
}

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  ctx.fetch = tab.fetch;
  document.getElementById("trouble").replaceChildren();
});
document.addEventListener("htmx:error", sayNoAnswer);
document.addEventListener("htmx:before:response", (event) => {
  if (event.detail.ctx.response.headers.has("Countersign-Answer")) return;
  event.preventDefault();
  sayNoAnswer();
});
