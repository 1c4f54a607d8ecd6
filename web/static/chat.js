// Enter sends, and the chat follows its newest message unless the reader has scrolled up.
"use strict";

const messages = document.getElementById("messages");
const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
const scroller = () => (getComputedStyle(messages).overflowY === "auto" ? messages : document.scrollingElement);
let following = true;

function follow() {
  if (following && document.getElementById("conversation")) scroller().scrollTop = scroller().scrollHeight;
}

document.addEventListener("live:part", () => {
  const { scrollHeight, scrollTop, clientHeight } = scroller();
  following = scrollHeight - scrollTop - clientHeight < 120;
  queueMicrotask(follow);
});

document.addEventListener("submit", () => { following = true; follow(); });

document.addEventListener("keydown", (event) => {
  if (event.target.id !== "message" || event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
  event.preventDefault();
  if (event.target.value.trim()) event.target.form.requestSubmit();
});

if (hasKeyboard) document.getElementById("message").focus({ preventScroll: true });
follow();
