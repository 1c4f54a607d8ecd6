// Keeps a second click or tap from pressing a button that has come to lie where the first one was.
"use strict";
/* global tab */

const holdTime = 1500; // milliseconds
const holds = new Map(); // by the selector of the held buttons, the timer that frees them

function setDisabled(root, selector, disabled) {
  for (const button of root.querySelectorAll(selector)) button.disabled = disabled;
}

function hold(selector, time = holdTime) {
  clearTimeout(holds.get(selector));
  holds.set(selector, setTimeout(() => {
    holds.delete(selector);
    setDisabled(document, selector, false);
  }, time));
  setDisabled(document, selector, true);
}

document.addEventListener("live:part", ({ detail: { part } }) => {
  for (const selector of holds.keys()) setDisabled(part, selector, true);
});

// The place of the click that led to this page, for as long as another may follow it.
let leadingClick, leadingTimer;
function takeLeadingClick() {
  leadingClick = JSON.parse(tab.storage().getItem("click"));
  tab.storage().removeItem("click");
  clearTimeout(leadingTimer);
  leadingTimer = setTimeout(() => (leadingClick = null), holdTime);
}
takeLeadingClick();

document.addEventListener("click", (event) => {
  const byPointer = event.detail > 0;
  if (byPointer && event.target.closest("a, button:not([type=button])")) tab.storage().setItem("click", JSON.stringify([event.x, event.y]));
});

function underLeadingClick(selector) {
  return leadingClick && document.elementFromPoint(...leadingClick)?.closest(selector);
}
