// Keeps a page current from its one event stream. The server sends whole
// elements, which htmx morphs into place. Before each, a "live:part"
// event lets the page's own script adjust the new element.
"use strict";
/* global announce, currentPath, htmx, leaving, showTimes, tab */

const live = { ...document.getElementById("live").dataset };
const offline = document.getElementById("offline");
const silenceLimit = 16000; // the server sends something every five seconds
let stream, timer, failures = 0;

function connect() {
  disconnect();
  // A browser has six connections to a host, so only a tab in sight takes one.
  if (document.hidden) return;
  stream = tab.listen(live.stream);
  stream.addEventListener("part", (event) => { heard(); showPart(event.data); });
  stream.addEventListener("beat", heard);
  stream.addEventListener("reload", reload);
  stream.addEventListener("error", lost);
  timer = setTimeout(lost, silenceLimit);
}

function disconnect() {
  clearTimeout(timer);
  stream?.close();
}

// A form on its way, such as Sign out, leads on by itself.
function reload() {
  if (leaving) return lost();
  disconnect();
  tab.reopen(live.page);
}

function heard() {
  failures = 0;
  offline.hidden = true;
  clearTimeout(timer);
  timer = setTimeout(lost, silenceLimit);
}

function lost() {
  disconnect();
  if (++failures > 2) offline.hidden = false;
  timer = setTimeout(connect, Math.min(250 * 2 ** failures, 5000) * (0.5 + Math.random() / 2));
}

function showPart(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const part = template.content.firstElementChild;
  const target = document.getElementById(part.id);
  if (!target) return;
  for (const open of target.querySelectorAll("details[id][open]")) part.querySelector("#" + open.id)?.setAttribute("open", "");
  target.dispatchEvent(new CustomEvent("live:part", { bubbles: true, detail: { part } }));
  showTimes(part);
  if (part.dataset.say && part.dataset.say !== target.dataset.say) announce(part.dataset.say);
  if (part.id === "waiting-count") showCount(part.textContent);
  htmx.swap({ text: part.outerHTML, target, swap: "outerMorph settle:0", sourceElement: document.body });
}

function showCount(count) {
  document.title = (count && `(${count}) `) + document.title.replace(/^\(\d+\+?\) /, "");
}

// After a refused form, reloading asks for the page instead of sending the form again.
if (live.page && live.page !== currentPath()) tab.rename(live.page);

document.addEventListener("htmx:error", lost);
document.addEventListener("visibilitychange", connect);
addEventListener("online", connect);
addEventListener("pagehide", disconnect);
addEventListener("pageshow", connect);
