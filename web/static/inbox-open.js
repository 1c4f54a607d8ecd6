// Opens a call without leaving the page, since a browser drops the keys that are pressed between two pages.
"use strict";

let opening; // an AbortController, while a call is on its way
let shownPath = location.pathname + location.search;

// openInPlace resolves to whether the call is now shown.
async function openInPlace(url) {
  const { signal } = (opening = new AbortController());
  const html = await fetch(url, { signal }).then((response) => response.text()).catch(() => "");
  opening = undefined;
  if (signal.aborted || leaving) return false;
  const page = new DOMParser().parseFromString(html, "text/html");
  if (!page.getElementById("inbox-rows")) {
    location.assign(url); // the browser shows what is wrong, such as a session that has ended
    return false;
  }
  history.pushState(null, "", url);
  shownPath = location.pathname + location.search;
  showPage(page);
  return true;
}

function showPage(page) {
  document.title = page.title;
  for (const aboutTheLast of document.querySelectorAll("#last-decided, #flash")) aboutTheLast.remove();
  document.querySelector(".split").className = page.querySelector(".split").className;
  document.querySelector(".detail").replaceWith(page.querySelector(".detail"));
  rows.replaceChildren(...page.getElementById("inbox-rows").childNodes);
  Object.assign(live, page.getElementById("live").dataset);
  connect();
  showTimes();
  restoreDrafts();
  scrollTo(0, 0);
  rows.dispatchEvent(new Event("inbox:opened"));
  openRow()?.scrollIntoView({ block: "nearest" });
  announce(document.querySelector(".call-head")?.innerText ?? "");
}

// Back and Forward load their page. A jump within this one needs no loading.
addEventListener("popstate", () => location.pathname + location.search !== shownPath && location.reload());
