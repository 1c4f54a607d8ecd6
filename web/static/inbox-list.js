// A list that holds still under the pointer, and from one call to the next.
"use strict";
/* global announce, lastDecided, restoreDrafts, showCommentDraft, showPart */

const rows = document.getElementById("inbox-rows");
const openRow = () => rows?.querySelector("li:has([aria-current])");

// The server sends a row whole only when it is new or has changed.
let sent = new Map();
function fillKeptRows(part) {
  for (const stub of part.querySelectorAll("[data-kept]")) stub.replaceWith(sent.get(stub.id).cloneNode(true));
  sent = new Map([...part.querySelectorAll("li")].map((row) => [row.id, row.cloneNode(true)]));
}

// While the pointer is on the list, rows keep their places: one that has left is
// struck through, and new ones join at the end. The true list follows afterwards.
let trueList;
rows?.addEventListener("live:part", ({ detail: { part } }) => {
  fillKeptRows(part);
  const fresh = new Map([...part.querySelectorAll("li")].map((row) => [row.id, row]));
  const shown = [...rows.querySelectorAll("li")];
  const arrived = [...fresh.keys()].filter((id) => !document.getElementById(id)).length;
  if (arrived) announce(arrived === 1 ? "A new request is in the list." : `${arrived} new requests are in the list.`);
  trueList = undefined;
  if (!shown.some((row) => row.matches(":hover"))) return;
  trueList = part.outerHTML;
  part.querySelector("ul").prepend(...shown.map((row) => fresh.get(row.id) ?? gone(row)));
  part.querySelector(".empty")?.remove();
});
rows?.addEventListener("mouseleave", () => trueList && setTimeout(() => trueList && showPart(trueList)));

function gone(row) {
  const copy = row.cloneNode(true);
  copy.classList.add("gone");
  copy.querySelector(".when").textContent = "No longer here";
  return copy;
}

// Opening another call keeps the list where it was. The selection has taken its room by then.
document.addEventListener("DOMContentLoaded", () => {
  const pane = rows?.parentElement;
  if (!openRow() || pane.scrollHeight <= pane.clientHeight) return;
  pane.scrollTop = Number(sessionStorage.getItem("inbox-scroll"));
  openRow().scrollIntoView({ block: "nearest" });
});
addEventListener("pagehide", () => rows && sessionStorage.setItem("inbox-scroll", rows.parentElement.scrollTop));

// takeCall puts the call and the rows of another page of the inbox in place of these.
function takeCall(page) {
  lastDecided?.remove();
  document.querySelector(".split").className = page.querySelector(".split").className;
  document.querySelector(".detail").replaceWith(page.querySelector(".detail"));
  rows.replaceChildren(...page.getElementById("inbox-rows").childNodes);
  trueList = undefined;
  rows.dispatchEvent(new Event("inbox:opened"));
  restoreDrafts();
  showCommentDraft();
  scrollTo(0, 0);
  openRow()?.scrollIntoView({ block: "nearest" });
  announce(document.querySelector(".call-head")?.innerText ?? "");
}
