// The composer keeps a message until it is known to have arrived, and never sends it twice.
"use strict";
/* global draftKey, follow, forgetDraft, messages, onPage, openInPlace, saveDraft, stream, tab */

let composer, message, unsure;
const trouble = document.getElementById("trouble");
const hasKeyboard = !matchMedia("(pointer: coarse)").matches;

// Until its fate is known, a message is remembered beside the draft: its text, the
// key that it goes under, and the reader's last message before it.
const sendingKey = () => draftKey(message) + " sending";
const sending = () => JSON.parse(tab.storage().getItem(sendingKey()));

function lastOwn() {
  const own = [...document.querySelectorAll("#conversation .own .verbatim")].at(-1);
  return { id: own?.closest(".entry").id, text: own?.textContent };
}

function forgetSending() {
  tab.storage().removeItem(sendingKey());
  unsure.hidden = true;
}

// What is typed over a message on its way is a new one, even if it begins alike.
let typedOver = false;
const noteTypingOver = () => (typedOver ||= message.selectionStart === 0 && message.selectionEnd > 0);

// arrived takes the message out of the field, and leaves what was typed after it.
function arrived({ text }) {
  forgetSending();
  const typed = message.value.trimStart();
  const stillThere = typedOver ? typed.trimEnd() === text : typed.startsWith(text);
  if (!stillThere) return;
  const rest = typed.slice(text.length).trimStart();
  message.setRangeText("", 0, message.value.length - rest.length);
  saveDraft(message);
}

// A message that shows in the chat has arrived, even if the answer to the form was lost.
function lookForArrival() {
  const sent = sending(), own = lastOwn();
  if (!sent?.after || "leave" in composer.dataset || own.id === sent.after || own.text !== sent.text) return;
  arrived(sent);
  trouble.replaceChildren();
}

// goTo takes along whatever is typed until the chat has loaded.
function goTo(chat) {
  if (message.dataset.draft !== chat) {
    forgetDraft(message);
    message.dataset.draft = chat;
    composer.setAttribute("hx-post", chat);
    if (message.value) saveDraft(message);
  }
  if (message.value) openInPlace(chat, takeChat);
  else tab.open(chat);
}

// takeChat puts another page's chat around the composer, in which someone is typing.
function takeChat(page) {
  for (const part of [".list", ".chat-head"]) document.querySelector(part).replaceWith(page.querySelector(part));
  messages.replaceChildren(...page.getElementById("messages").childNodes);
  for (const id of ["stop", "composer-warning"]) {
    document.getElementById(id)?.remove();
    composer.before(page.getElementById(id));
  }
  delete composer.dataset.leave;
  follow();
}

function beforeSending({ detail: { ctx } }) {
  const key = sending()?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const after = "leave" in composer.dataset ? undefined : lastOwn().id;
  tab.storage().setItem(sendingKey(), JSON.stringify({ key, text: message.value.trim(), after }));
  saveDraft(message);
  typedOver = false;
  ctx.request.body.set("sending", key);
  unsure.hidden = true;
}

function afterSending({ detail: { ctx } }) {
  const sent = sending();
  if (ctx.status !== "swapped" || ctx.hx.retarget) { // the answer is not the composer's
    if (!sent || !ctx.hx?.retarget) trouble.replaceChildren(); // only the server's own reason adds to the notice
    if (!sent) return; // it has been seen to arrive
    unsure.hidden = false;
    return document.getElementById("composer-answer").replaceChildren();
  }
  const chat = document.getElementById("composer-answer").dataset.chat;
  if (!chat) return forgetSending();
  if (sent) arrived(sent);
  if ("leave" in composer.dataset || stream?.readyState !== EventSource.OPEN) goTo(chat);
}

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
  event.preventDefault();
  if (message.value.trim()) composer.requestSubmit();
}

// An answer that was typed here by habit goes along to the question's own field.
document.addEventListener("click", (event) => {
  const link = event.target.closest(".to-question");
  const field = link && document.querySelector(link.hash + " textarea");
  if (!field) return;
  event.preventDefault();
  if (!sending()) {
    field.value = [field.value, message.value].filter(Boolean).join("\n");
    message.value = "";
    [field, message].forEach(saveDraft);
    document.getElementById("composer-answer").replaceChildren();
  }
  field.form.scrollIntoView({ block: "center" });
  field.focus();
});

// A refusal that warned of a request is out of date once the stream says that none waits.
document.addEventListener("live:part", ({ detail: { part } }) => {
  const answer = document.getElementById("composer-answer");
  if (part.id === "composer-warning" && !part.querySelector("[name=warned]") && answer.querySelector("[name=warned]")) answer.replaceChildren();
  if (part.id === "conversation") queueMicrotask(lookForArrival);
});

onPage(() => {
  [composer, message, unsure] = ["composer", "message", "unsure"].map((id) => document.getElementById(id));
  if (!composer) return;
  composer.addEventListener("htmx:before:request", beforeSending);
  composer.addEventListener("htmx:finally:request", afterSending);
  message.addEventListener("beforeinput", noteTypingOver);
  message.addEventListener("keydown", sendOnEnter);
  lookForArrival();
  unsure.hidden = !sending() || !message.value;
  follow();
  // A frame must not take the keyboard from the page around it.
  if (hasKeyboard && (self === top || document.hasFocus())) message.focus({ preventScroll: true });
});

// A page from the browser's cache may hold a message that has been sent since.
addEventListener("pageshow", (event) => event.persisted && self === top && location.reload());
