// The inbox's keys. None decides: it arms a button, which a second, different key presses.
// One that cannot act says why and swallows what follows, which was typed for something else.
"use strict";
/* global editForm, openInPlace, opening, readableAt, rows, saveDraft, selection, severalReason, takeCall, writeComment */

const help = document.getElementById("shortcuts");
const keysOn = document.getElementById("shortcuts-on");
const keyRefusal = document.getElementById("key-refusal");
const shown = (selector) => [...document.querySelectorAll(selector)].find((element) => element.checkVisibility());

const pause = 1500; // in typing, after which keys act again
let swallowing; // {why, until, allowMoves}; it is carried over to the next page
let swallowTimer;

function swallow(why, from, allowMoves) {
  swallowing = { why, until: from + pause, allowMoves };
  keyRefusal.querySelector("strong").textContent = why;
  keyRefusal.hidden = false;
  clearTimeout(swallowTimer);
  swallowTimer = setTimeout(() => (keyRefusal.hidden = true), 4 * pause);
}

function stopSwallowing() {
  swallowing = undefined;
  keyRefusal.hidden = true;
}

// Keys that were pressed for this page must not act on the next, nor on one that nobody has read yet.
let loading = false;
const stillLoading = "The next page had not loaded yet.";
addEventListener("beforeunload", () => (loading = true));
addEventListener("submit", (event) => (loading ||= !event.defaultPrevented && event.target.method !== "dialog"));
addEventListener("pageshow", () => (loading = false));
addEventListener("pagehide", () => {
  if (swallowing?.why === stillLoading || swallowing?.until > performance.now()) sessionStorage.setItem("inbox-swallowing", JSON.stringify(swallowing));
});
const carried = JSON.parse(sessionStorage.getItem("inbox-swallowing"));
sessionStorage.removeItem("inbox-swallowing");
if (carried) swallow(carried.why, performance.now(), carried.allowMoves);

// Each action returns why it cannot be taken, or nothing.
const keys = {
  j: () => move(1),
  k: () => move(-1),
  a: () => arm("#approve", "#approve", shown("#warned") ? "Press Enter to approve despite the warning" : "Press Enter to approve"),
  r: () => (selection.size ? rejectSelected() : arm("#reject", "#reason", "Press Ctrl+Enter to reject")),
  e: () => press(shown("[data-key=e]")),
  q: () => (writeComment() ? undefined : whyNot()),
  x: select,
  "?": () => help.showModal(),
};

function move(by) {
  const links = [...(rows?.querySelectorAll("li:not(.gone) a") ?? [])];
  const at = shown(".detail") ? links.findIndex((link) => link.hasAttribute("aria-current")) : -1;
  const next = at < 0 ? links[0] : links[at + by] ?? (by > 0 && rows.querySelector("[rel=next]"));
  if (!next) return by > 0 ? "There is no next request." : "There is no earlier request on this page.";
  openInPlace(next.getAttribute("href"), takeCall).then(catchUp);
}

function select() {
  const box = shown("li:not(.gone):has([aria-current]) input");
  if (!shown(".detail") || !shown(".list")) return "X needs the list beside the request. Tick it in the list instead.";
  if (!box) return "The open request is not waiting in this list.";
  box.click();
}

function rejectSelected() {
  if (!shown("#reject-selected")) return "Requests are selected in the list. Go back to it to reject or clear them.";
  return arm("#reject-selected", "#several-reason", "Press Ctrl+Enter to reject those selected");
}

function press(button) {
  if (!button?.checkVisibility() || button.disabled) return whyNot(button);
  button.click();
}

function whyNot(button) {
  if (button?.disabled && button.isConnected) return "This request has only just appeared or changed. Read it first.";
  if (!shown(".call")) return "No request is open. Press J to open the first.";
  if (editForm?.isConnected) return "Finish or cancel the edit first.";
  const said = shown("#call-actions .notice, #call-actions .hint:not(#key-hint)")?.innerText;
  return shown(".call").dataset.say || said || "That cannot be done with this request.";
}

let armed;
const hintAt = (button) => document.getElementById(button.id === "reject-selected" ? "several-hint" : "key-hint");

function arm(buttonSelector, focusSelector, hint) {
  const button = shown(buttonSelector);
  if (!button || button.disabled) return whyNot(button);
  document.querySelector(focusSelector).focus();
  armed = button;
  button.classList.add("armed");
  hintAt(button).textContent = hint;
}

function disarm() {
  if (!armed) return;
  const was = armed;
  armed = undefined;
  was.classList.remove("armed");
  was.blur();
  hintAt(was).textContent = "";
}

// sendTyped is Ctrl+Enter in a field. A call's words could be for any of its buttons, unless R came first.
function sendTyped() {
  const form = document.activeElement.form;
  const button = armed ?? form?.querySelector("#preview, #reject-selected, #send-comment");
  if (button) return press(button);
  if (form?.id === "decision") return "Nothing was decided. Ctrl+Enter only rejects, and only after R.";
}

const keyOf = (event) => event.key?.toLowerCase() ?? ""; // autofill sends none

// act takes a key that is not being swallowed, and returns why it cannot act, or nothing.
function act(event) {
  const key = keyOf(event);
  const typing = document.activeElement.matches("textarea, select, input:not([type=checkbox])");
  if (loading) return stillLoading;
  if (key === "enter") return typing && (event.ctrlKey || event.metaKey) ? sendTyped() : undefined;
  if (typing || key === " " && !armed) return;
  event.preventDefault();
  if (event.repeat) return;
  if (armed) {
    disarm();
    return "Not approved: a key other than Enter followed A.";
  }
  if (event.timeStamp < readableAt) return "The next request had only just opened. Read it first.";
  return keys[key] ? keys[key]() : `${event.key.toUpperCase()} is not a shortcut.`;
}

// take hands a key to its action, unless it is being swallowed.
function take(event, action) {
  // Hurrying through the list is no reason to lock it.
  const isMove = ["j", "k"].includes(keyOf(event));
  const swallowed = event.timeStamp < swallowing?.until && !(isMove && swallowing.allowMoves);
  const why = swallowed ? swallowing.why : action(event);
  if (!why) return stopSwallowing();
  event.preventDefault();
  swallow(why, event.timeStamp, isMove && !swallowed);
}

// Keys that are pressed while a call is opening wait for it, each with the list as it was then.
let typedAhead = [];
const notOpenYet = "The next request had not opened yet.";
const listed = () => [...rows.querySelectorAll("li:not(.gone)")].map((row) => row.querySelector("input")?.value ?? row.id).join();

function catchUp(opened) {
  while (typedAhead.length && !opening) {
    const { event, list } = typedAhead.shift();
    take(event, () => (opened ? actLate(event, list) : stillLoading));
  }
}

// actLate does only what could be judged from the list: moving, ticking, and rejecting what is ticked.
function actLate(event, list) {
  const key = keyOf(event);
  if (document.activeElement === severalReason && key !== "enter") {
    severalReason.value += event.key;
    return saveDraft(severalReason);
  }
  if (["j", "k", "x"].includes(key) && list === listed()) return act(event);
  if (["r", "enter"].includes(key) && selection.size) return act(event);
  return notOpenYet;
}

function cancelOpening() {
  opening?.abort();
  typedAhead = [];
}

document.addEventListener("keydown", (event) => {
  const key = keyOf(event);
  if (help.open || event.isComposing) return;
  if (key === "escape") {
    loading = false; // it stops the browser too
    cancelOpening();
    disarm();
    if (event.target.matches("textarea, select, input")) event.target.blur();
  }
  if (key === "escape" || key === "tab") return stopSwallowing();
  const isText = key.length === 1 && !(event.ctrlKey || event.metaKey || event.altKey);
  if (key !== "enter" && !(isText && keysOn.checked)) return;
  if (!opening) return take(event, act);
  event.preventDefault();
  typedAhead.push({ event, list: listed() });
});

// A click is meant for the call that is still shown.
document.addEventListener("pointerdown", () => { cancelOpening(); stopSwallowing(); });
document.addEventListener("focusin", ({ target }) => target.matches(":is(textarea, input):not([autofocus])") && stopSwallowing());
// A rejection stays armed from its reason to its note.
const isWords = (field) => field?.matches("[name=reason], [name=note]");
document.addEventListener("focusout", ({ target, relatedTarget }) => {
  const staysInWords = isWords(target) && isWords(relatedTarget) && relatedTarget.form === target.form;
  if (!staysInWords) disarm();
});
document.querySelector("[data-key='?']")?.addEventListener("click", keys["?"]);
keysOn.checked = localStorage.getItem("shortcuts") !== "off";
keysOn.addEventListener("change", () => localStorage.setItem("shortcuts", keysOn.checked ? "on" : "off"));
