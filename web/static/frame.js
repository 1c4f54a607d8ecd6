// The embedded chat shows the chat's own pages. A frame cannot send a token when it follows a link or a form, so this does that for it.
"use strict";
/* global announce, connect, disconnect, fetchAsGuest, frameStorage, GuestStream, hello, htmx, live, lost, memory, onHost,
   opening, remember, sayNoAnswer, setUpPage, stay, tab, takeLeadingClick, tellHost */

const firstPage = "/chat?list";
const main = document.getElementById("main");
const whileClosed = main.cloneNode(true);
let isOpen = false, greeting, loading, address = new URL(firstPage, location);

function setAddress(url) {
  address = new URL(url, location);
  remember({ path: address.pathname + address.search });
}

Object.assign(tab, {
  storage: () => frameStorage,
  address: () => address,
  open: (url) => (isOpen ? load(url) : setAddress(url)),
  reopen(url) {
    lost(); // the stream comes back even if the page does not
    if (isOpen) load(url);
  },
  push: setAddress,
  rename: setAddress,
  fetch: fetchAsGuest,
  listen: (url) => new GuestStream(url),
});

// A page stays until the message that it is sending has its answer, or the draft would outlive it.
let messageAnswered;
document.addEventListener("htmx:before:request", () => {
  messageAnswered = new Promise((done) => document.addEventListener("htmx:finally:request", done, { once: true }));
});

function stopLoading() {
  loading?.abort();
  opening?.abort();
  main.ariaBusy = false;
}

// load shows a page, or a form's answer. If it fails, the page in sight stays and says why.
async function load(url, form) {
  stopLoading();
  const { signal } = (loading = new AbortController());
  main.ariaBusy = true;
  // A form is never aborted: it may have been acted on.
  const answer = await fetchAnswer(url, form ? { method: "POST", body: form } : { signal }).catch(() => undefined);
  await messageAnswered;
  if (form) stay();
  if (signal.aborted) return;
  main.ariaBusy = false;
  if (!answer) return form ? sayNoAnswer() : fail(document.getElementById("no-page").content.cloneNode(true));
  const { status, headers, page, useStyles } = answer;
  if (headers.has("HX-Redirect")) return load(headers.get("HX-Redirect"));
  if (status === 404 && !form && url !== firstPage) return load(firstPage); // it was erased, or was someone else's
  if (headers.has("HX-Retarget")) return fail(page.body.firstElementChild);
  useStyles();
  setAddress(page.getElementById("live").dataset.page + new URL(url, location).hash);
  show(page.querySelector("main"));
}

async function fetchAnswer(url, options) {
  const response = await fetchAsGuest(url, options), { status, headers } = response;
  if (!headers.has("Countersign-Answer")) throw new Error("a proxy has answered");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { status, headers, page, useStyles: await fetchStyles(page) };
}

function fail(reason) {
  main.querySelector(".starting")?.classList.add("failed");
  document.getElementById("trouble").replaceChildren(reason);
}

// fetchStyles loads a page's stylesheets, and returns what switches to them.
async function fetchStyles(page) {
  const own = document.getElementById("frame-style");
  const links = () => [...document.querySelectorAll("link[rel=stylesheet]")].filter((link) => link !== own);
  const wanted = [...page.querySelectorAll("link")], file = (link) => link.getAttribute("href").split("?")[0];
  const missing = wanted.filter((link) => !links().map(file).includes(file(link)));
  await Promise.all(missing.map((link) => new Promise((done) => {
    own.before(Object.assign(link, { media: "none", onload: done, onerror: done }));
  })));
  return () => links().forEach((link) => (link.media = wanted.map(file).includes(file(link)) ? "all" : "none"));
}

function show(content) {
  const inUse = document.hasFocus(), wantFocus = [...content.querySelectorAll("[autofocus]")];
  for (const element of wantFocus) element.autofocus = false; // which a browser refuses to a frame
  document.getElementById("trouble").replaceChildren();
  main.replaceChildren(...content.childNodes);
  if (greeting) main.querySelector(".welcome h2")?.replaceChildren(greeting);
  Object.assign(live, document.getElementById("live").dataset);
  htmx.process(main);
  const target = address.hash && document.getElementById(address.hash.slice(1));
  const start = target || [...wantFocus, ...main.querySelectorAll("h1, h2")].find((element) => element.offsetParent) || main;
  if (start.tabIndex < 0) start.tabIndex = -1;
  if (inUse) start.focus({ preventScroll: !wantFocus.includes(start) });
  takeLeadingClick();
  setUpPage();
  if (inUse && start.matches(".number")) start.select();
  if (target) target.scrollIntoView({ block: "nearest" });
  announce(inUse && main.querySelector("[data-say]")?.dataset.say || "");
  markSeen(document.getElementById("conversation"));
  connect();
}

// If this is lost, the chat only keeps its mark.
function markSeen(conversation) {
  if (isOpen && conversation?.dataset.seen) fetchAsGuest(conversation.dataset.seen, { method: "POST", keepalive: true }).catch(() => {});
}

// A closed chat shows no page, and follows only its badge.
async function setOpen(open) {
  if (open === isOpen) return;
  isOpen = open;
  if (open) return resume();
  await messageAnswered;
  if (isOpen) return;
  stopLoading();
  show(whileClosed.cloneNode(true));
}

const resume = () => load(memory.path || firstPage);

// startOver is for a token of another customer than the one whose page and drafts are here.
function startOver(guest) {
  const wasAnothers = memory.guest !== "";
  remember({ guest, ...(wasAnothers && { path: "", items: {} }) });
  if (!wasAnothers || !isOpen) return;
  show(whileClosed.cloneNode(true));
  load(firstPage);
}

const ownLink = (event) => event.target.closest("a[href]:not([target])");

addEventListener("click", (event) => {
  if (event.defaultPrevented || !ownLink(event)) return;
  event.preventDefault();
  load(ownLink(event).getAttribute("href"));
});
addEventListener("auxclick", (event) => ownLink(event) && event.preventDefault()); // a new tab would have no token

addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  event.preventDefault();
  const { target: form, submitter } = event;
  load(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), new URLSearchParams(new FormData(form, submitter)));
});

addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && tellHost("close"));
document.addEventListener("click", ({ target }) => {
  if (target.closest("#close")) tellHost("close");
  if (target.closest("#start-again")) resume();
});

document.addEventListener("live:part", ({ detail: { part } }) => {
  if (isOpen && main.querySelector(".starting.failed") && main.ariaBusy !== "true") resume(); // the server is back
  if (part.id === "conversation") markSeen(part);
  if (part.id !== "news" || isOpen) return;
  tellHost("news", { count: Number(part.dataset.count) });
  if ("quiet" in part.dataset) disconnect();
});

hello.then((settings) => {
  greeting = settings.greeting;
  if (settings.title) document.title = document.getElementById("embed-title").textContent = settings.title;
  if (settings.accent) document.documentElement.style.setProperty("--brand", settings.accent);
  document.documentElement.classList.toggle("branded", Boolean(settings.accent));
  document.getElementById("close").hidden = settings.inline;
});
onHost("open", ({ open }) => setOpen(open));
