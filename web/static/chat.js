// The chat follows its newest message unless the reader has scrolled up. Updates bring only what has changed.
"use strict";

const messages = document.getElementById("messages");
const scroller = () => (getComputedStyle(messages).overflowY === "auto" ? messages : document.scrollingElement);
let following = !location.hash;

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
  part.querySelectorAll("[data-first]").forEach(fillIn);
  const { scrollHeight, scrollTop, clientHeight } = scroller();
  following = scrollHeight - scrollTop - clientHeight < 120;
  queueMicrotask(() => {
    if (scroller().scrollHeight !== scrollHeight) follow();
    holdUnderThumb();
  });
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "composer") return;
  following = true;
  follow();
});

// A tap on a card's button may be followed by another in the same place, where a link or another card's button is by then.
messages.addEventListener("click", (event) => {
  if ((event.detail > 1 || leaving) && event.target.closest(".status-card a, .routine")) event.preventDefault();
  if (event.detail === 1 && event.target.closest(".status-card button")) sessionStorage.setItem("chat-tap", JSON.stringify([event.x, event.y]));
});
let tapped = JSON.parse(sessionStorage.getItem("chat-tap"));
sessionStorage.removeItem("chat-tap");

function holdUnderThumb() {
  const card = tapped && document.elementFromPoint(...tapped)?.closest(".status-card footer");
  for (const button of card?.querySelectorAll("button") ?? []) button.disabled = true;
}

setTimeout(() => {
  tapped = null;
  for (const button of messages.querySelectorAll(".status-card button")) button.disabled = false;
}, 1500);

// Times and a restored draft, which take room, are in place by then.
document.addEventListener("DOMContentLoaded", () => {
  document.querySelector("#chat-list [aria-current]")?.scrollIntoView({ block: "nearest" });
  follow();
  holdUnderThumb();
});
