// The form for a question or an answer on a call.
"use strict";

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

// It also stays when a colleague decides first, and the call is drawn again without the form.
document.addEventListener("live:part", ({ target, detail: { part } }) => {
  const text = target.querySelector("#comment-text");
  const inUse = text && (text.value || text === document.activeElement);
  if (!inUse || part.querySelector("#ask")) return;
  const comments = part.querySelector("#comments");
  comments.hidden = false;
  comments.append(text.closest("#ask").cloneNode(true));
});
