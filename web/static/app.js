// What every page gains from JavaScript. All of them work without it.
"use strict";

document.documentElement.classList.add("js");

// tab is what the scripts ask of the browser. The embedded chat, which has no cookies, storage or history, puts its own here.
const tab = {
  storage: () => sessionStorage,
  address: () => location,
  open: (url) => location.assign(url),
  reopen: (url) => location.replace(url),
  push: (url) => history.pushState(null, "", url),
  rename: (url) => history.replaceState(null, "", url),
  fetch: (url, options) => fetch(url, options),
  listen: (url) => new EventSource(url),
};
const currentPath = () => tab.address().pathname + tab.address().search;

// onPage runs setUp once the page is there and, in the embedded chat, again for each later page.
const onPage = (setUp) => document.addEventListener("page:shown", () => setUp());
const setUpPage = () => document.dispatchEvent(new Event("page:shown"));
document.addEventListener("DOMContentLoaded", setUpPage);

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const units = [["day", 86400, 2], ["hour", 3600, 2], ["minute", 60, 1]];

function fromNow(date) {
  const seconds = (date - Date.now()) / 1000;
  for (const [unit, size, least] of units) {
    if (Math.abs(seconds) >= size * least) return relative.format(Math.round(seconds / size), unit).replace(".", "");
  }
  return seconds > 5 ? "in under a minute" : "just now";
}

const clock = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
const thisYear = new Intl.DateTimeFormat(undefined, clock);
const anyYear = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric" });
const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

function showTimes(root = document) {
  for (const time of root.querySelectorAll("time[data-time]")) {
    const date = new Date(time.dateTime);
    const format = date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear;
    const text = time.dataset.time === "relative" ? fromNow(date) : format.format(date);
    if (time.textContent !== text) time.textContent = text;
    time.classList.toggle("soon", time.dataset.time === "relative" && date > Date.now() + 5000 && date < Date.now() + 3600000);
    time.title = inFull.format(date);
  }
}

// announce has a screen reader say the text.
function announce(text) {
  document.getElementById("announcer").textContent = text;
}

async function copy(button) {
  const text = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that are not served over https.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  announce(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) copy(button);
  if (event.target.closest("[data-print]")) print();
});

onPage(showTimes);
document.addEventListener("htmx:after:swap", () => showTimes());
setInterval(showTimes, 15000);
