// Keeps the words of a standing approval's offer in step with its fields. The server reads the amounts, here as when it is given.
"use strict";
/* global hold, showPart */

let wording; // an AbortController, while the words are on their way

async function wordTerms(offer) {
  wording?.abort();
  const { signal } = (wording = new AbortController());
  const terms = new URLSearchParams([...offer.querySelectorAll(".field [name]")].map((field) => [field.name, field.value]));
  const html = await fetch(`${offer.dataset.terms}?${terms}`, { signal }).then((response) => (response.ok ? response.text() : "")).catch(() => "");
  // Words that are out of date approve nothing: the server shows the true ones first.
  if (signal.aborted || !offer.isConnected) return;
  for (const part of new DOMParser().parseFromString(html, "text/html").querySelectorAll("#offer-summary, #offer-terms")) showPart(part.outerHTML);
}

document.addEventListener("input", ({ target }) => {
  const offer = target.closest("#standing-offer");
  if (!offer) return;
  target.removeAttribute("aria-invalid");
  target.parentElement.querySelector(".field-error")?.remove();
  wordTerms(offer);
});

document.addEventListener("click", ({ target }) => {
  const offer = target.closest("#standing-offer:not([open])");
  if (!offer) return;
  hold("#give-standing"); // it opens where the click was
  wordTerms(offer); // the fields may hold a draft
});
