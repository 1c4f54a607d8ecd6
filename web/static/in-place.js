// Shows another address without leaving the page, since a browser drops the keys that are pressed between two pages.
"use strict";
/* global connect, currentPath, leaving, live, showTimes, tab */

let opening; // an AbortController, while a page is on its way
let shownPath = currentPath();

// openInPlace has takeParts move what differs out of the new page. It resolves to whether that is now shown.
async function openInPlace(url, takeParts) {
  const { signal } = (opening = new AbortController());
  const html = await tab.fetch(url, { signal }).then((response) => (response.ok ? response.text() : "")).catch(() => "");
  opening = undefined;
  if (signal.aborted || leaving) return false;
  const page = new DOMParser().parseFromString(html, "text/html");
  if (!page.querySelector(".split .list")) {
    tab.open(url); // the browser shows what is wrong, such as a session that has ended
    return false;
  }
  if (url !== currentPath()) tab.push(url);
  shownPath = currentPath();
  document.title = page.title || document.title;
  document.getElementById("flash")?.remove();
  Object.assign(live, page.getElementById("live").dataset);
  takeParts(page);
  showTimes();
  connect();
  return true;
}

// Back and Forward load their page. A jump within this one needs no loading.
addEventListener("popstate", () => currentPath() !== shownPath && location.reload());
