// The inbox's keys, and a list that holds still under the pointer.
"use strict";

const rows = document.getElementById("inbox-rows");
const help = document.getElementById("shortcuts");
const keysOn = document.getElementById("shortcuts-on");
const button = (key) => document.querySelector(`[data-key="${key}"]`);
const picked = () => [...document.querySelectorAll(".pick :checked")];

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
  const box = row.querySelector("input");
  if (box) box.checked = false;
  const copy = row.cloneNode(true);
  copy.classList.add("gone");
  copy.querySelector(".when").textContent = "No longer here";
  return copy;
}

// Opening another call keeps the list where it was, and what was selected in it.
if (rows) {
  const pane = rows.parentElement;
  const current = rows.querySelector("[aria-current]");
  if (current) pane.scrollTop = Number(sessionStorage.getItem("inbox-scroll"));
  if (pane.scrollHeight > pane.clientHeight) current?.scrollIntoView({ block: "nearest" });
  const picks = current && JSON.parse(sessionStorage.getItem("inbox-picks"));
  for (const box of rows.querySelectorAll("input")) box.checked ||= Boolean(picks?.includes(box.value));
  addEventListener("pagehide", () => {
    sessionStorage.setItem("inbox-scroll", pane.scrollTop);
    sessionStorage.setItem("inbox-picks", JSON.stringify(picked().map((box) => box.value)));
  });
}

// Typing replaces the number that the edit form starts at.
document.querySelector(".number[autofocus]")?.addEventListener("focus", (event) => event.target.select(), { once: true });
document.querySelector(".number:focus")?.select();

// The second click of a double click must not land on the next page's button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".buttons button")) event.preventDefault();
});
if (document.getElementById("last-decided") || document.getElementById("edit-form")) {
  const buttons = document.querySelectorAll("#approve, #reject");
  buttons.forEach((b) => (b.disabled = true));
  setTimeout(() => buttons.forEach((b) => (b.disabled = false)), 500);
}

function move(by) {
  const links = [...(rows?.querySelectorAll("li:not(.gone) a") ?? [])];
  const at = links.findIndex((link) => link.hasAttribute("aria-current"));
  const next = at < 0 ? links[0] : links[at + by] ?? (by > 0 && rows.querySelector("[rel=next]"));
  if (next) next.click();
}

// A key never decides. It arms a button, which a second, different key presses.
let armed;
const hintAt = (target) => document.getElementById(target.id === "reject-selected" ? "several-hint" : "key-hint");
function arm(target, focus, hint) {
  if (!target || target.disabled) return;
  focus.focus();
  armed = target;
  target.classList.add("armed");
  hintAt(target).textContent = hint;
}

function disarm() {
  if (!armed) return;
  const was = armed;
  armed = undefined;
  was.classList.remove("armed");
  was.blur();
  hintAt(was).textContent = "";
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  a: () => arm(button("a"), button("a"), document.getElementById("warned") ? "Press Enter to approve despite the warning" : "Press Enter to approve"),
  r: () => picked().length
    ? arm(document.getElementById("reject-selected"), document.getElementById("several-reason"), "Press Ctrl+Enter to reject those selected")
    : arm(button("r"), document.getElementById("reason"), "Press Ctrl+Enter to reject"),
  e: () => button("e")?.click(),
  x: () => rows?.querySelector("li:has([aria-current]) input")?.click(),
  "?": () => help.showModal(),
};

document.addEventListener("keydown", (event) => {
  if (help.open || event.isComposing || ["Shift", "Control", "Meta", "Alt"].includes(event.key)) return;
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (event.key === "Escape") {
    disarm();
    if (typing) event.target.blur();
  } else if (event.key === "Enter") {
    if (typing && (event.ctrlKey || event.metaKey)) (armed ?? document.getElementById("preview"))?.click();
  } else if (!typing && armed) {
    // Whoever goes on typing meant these keys for another window.
    if (event.key !== "Tab") event.preventDefault();
    if (!event.repeat && event.key !== "Tab") disarm();
  } else if (!typing && keysOn.checked && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) {
    const act = keys[event.key.toLowerCase()];
    if (!act || (event.key.toLowerCase() === "a" && event.timeStamp - strayAt < 1000)) strayAt = event.timeStamp;
    else { event.preventDefault(); act(); }
  }
});
let strayAt = -Infinity; // when a key that means nothing here was last pressed

document.addEventListener("focusout", (event) => { if (event.target === armed || event.target.name === "reason") disarm(); });
button("?")?.addEventListener("click", keys["?"]);
keysOn.checked = localStorage.getItem("shortcuts") !== "off";
keysOn.addEventListener("change", () => localStorage.setItem("shortcuts", keysOn.checked ? "on" : "off"));
