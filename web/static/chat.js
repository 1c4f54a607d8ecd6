// The chat follows its newest message unless the reader has scrolled up. Updates bring only what has changed.
"use strict";
/* global hold, holds, leaving, onPage, tab, underLeadingClick */

let messages, following;
const scroller = () => (getComputedStyle(messages).overflowY === "auto" ? messages : document.scrollingElement);

function follow() {
  if (following && document.getElementById("conversation")) scroller().scrollTop = scroller().scrollHeight;
}

// fillIn replaces a stand-in with copies of the page's elements from its first to its last.
function fillIn(standIn) {
  const stretch = new Range();
  stretch.setStartBefore(document.getElementById(standIn.dataset.first));
  stretch.setEndAfter(document.getElementById(standIn.dataset.last));
  standIn.replaceWith(stretch.cloneContents());
}

document.addEventListener("live:part", ({ detail: { part } }) => {
  if (!messages) return;
  part.querySelectorAll("[data-first]").forEach(fillIn);
  const { scrollHeight, scrollTop, clientHeight } = scroller();
  following = scrollHeight - scrollTop - clientHeight < 120;
  queueMicrotask(() => {
    if (scroller().scrollHeight !== scrollHeight || scroller().clientHeight < clientHeight) follow();
    holdUnderThumb();
  });
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "composer") return;
  following = true;
  follow();
});

// A tap on a card's button may be followed by another in the same place, where a link or another card's button is by then.
document.addEventListener("click", (event) => {
  if ((event.detail > 1 || leaving) && event.target.closest(".status-card a, .routine")) event.preventDefault();
});

function holdUnderThumb() {
  const card = underLeadingClick(".status-card footer")?.parentElement;
  const buttons = card && `#${card.id} button`;
  if (buttons && !holds.has(buttons)) hold(buttons);
}

// Times and a restored draft, which take room, are in place by then.
onPage(() => {
  messages = document.getElementById("messages");
  if (!messages) return;
  following = !tab.address().hash;
  document.querySelector("#chat-list [aria-current]")?.scrollIntoView({ block: "nearest" });
  follow();
  holdUnderThumb();
});
