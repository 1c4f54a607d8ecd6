// The embedded chat shows the chat's own pages. A frame cannot send a token when it follows a link or a form, so this does that for it.
"use strict";
/* global connect, disconnect, fetchAsGuest, frameStorage, GuestStream, hello, htmx, leaving, live, lost, memory, onHost,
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
  open: load,
  reopen: async (url) => (isOpen && await load(url)) || lost(),
  push: setAddress,
  rename: setAddress,
  fetch: fetchAsGuest,
  listen: (url) => new GuestStream(url),
});

// load shows a page or a form's answer, and resolves to false if it has failed. The page in sight then stays.
async function load(url, form) {
  loading?.abort();
  opening?.abort();
  const { signal } = (loading = new AbortController());
  document.documentElement.classList.remove("failed");
  try {
    // A form is never aborted: it may have been acted on.
    const response = await fetchAsGuest(url, form ? { method: "POST", body: form } : { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!signal.aborted) return await take(url, response, page, signal);
  } catch {
    if (!signal.aborted) return fail(sayNoAnswer);
  } finally {
    if (form) stay();
  }
  return true;
}

async function take(url, { status, headers }, page, signal) {
  if (!headers.has("Countersign-Answer")) return fail(sayNoAnswer);
  if (headers.has("HX-Redirect")) return load(headers.get("HX-Redirect"));
  if (status === 404 && url !== firstPage && !leaving) return load(firstPage); // it was erased, or was someone else's
  if (headers.has("HX-Retarget")) return fail(() => document.getElementById("trouble").replaceChildren(...page.body.childNodes));
  const useStyles = await fetchStyles(page);
  if (signal.aborted) return true;
  useStyles();
  setAddress(page.getElementById("live").dataset.page + new URL(url, location).hash);
  show(page.querySelector("main"));
  return true;
}

function fail(say) {
  document.documentElement.classList.add("failed");
  say();
  return false;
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
  connect();
}

// A closed chat shows no page, since a page in sight counts as read.
function setOpen(open) {
  if (open === isOpen) return;
  isOpen = open;
  if (open) return load(memory.path || firstPage);
  loading?.abort();
  opening?.abort();
  show(whileClosed.cloneNode(true));
}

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
  if (target.closest("#start-again")) load(memory.path || firstPage);
});

document.addEventListener("live:part", ({ detail: { part } }) => {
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
  setOpen(settings.open);
});
onHost("open", ({ open }) => setOpen(open));
