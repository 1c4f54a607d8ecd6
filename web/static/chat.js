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
  queueMicrotask(() => scroller().scrollHeight !== scrollHeight && follow());
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "composer") return;
  following = true;
  follow();
});

follow();
