// The calls that are selected for rejecting, on whichever page of the list. Each is kept
// at the revision that was ticked, and only its reader takes it out: were the selection
// to empty by itself, R would turn on the open call.
"use strict";
/* global forgetDraft, hold, lastDecided, openRow, rows, signedIn */

const several = document.getElementById("reject-several");
const severalReason = document.getElementById("several-reason");
const selectionKey = `selection ${signedIn}`;
let selection = new Map(); // by call id: {value, label, changed, gone}

const boxOf = (id) => document.querySelector(`#row-${id}:not(.gone) input`);
const pickOf = (box) => [box.value.split(" ")[0], { value: box.value, label: box.dataset.label }];

function loadSelection() {
  selection = new Map(JSON.parse(sessionStorage.getItem(selectionKey)));
  selection.delete(lastDecided?.dataset.call);
  const answer = sessionStorage.getItem("selection-sent") && document.getElementById("flash");
  sessionStorage.removeItem("selection-sent");
  if (answer) selection.clear();
  if (answer && !answer.querySelector(".warn")) forgetDraft(severalReason);
}

function showSelection() {
  sessionStorage.setItem(selectionKey, JSON.stringify([...selection]));
  for (const box of rows.querySelectorAll("input")) box.checked = selection.get(pickOf(box)[0])?.value === box.value;
  const count = [...selection.values()].filter((pick) => !pick.changed).length;
  const open = document.querySelector("article.call");
  several.classList.toggle("in-use", selection.size > 0);
  several.querySelector("h2").textContent = count === 1 ? "1 request selected" : `${count} requests selected`;
  several.querySelector("ul").replaceChildren(...[...selection].map(selectedLine));
  document.getElementById("selected-count").textContent = `(${count})`;
  document.getElementById("open-unselected").hidden = !open || selection.has(open.id.replace("call-", ""));
}

function selectedLine([id, pick]) {
  const line = document.getElementById("selected-line").content.cloneNode(true);
  line.querySelector("bdi").textContent = line.querySelector("bdi").title = pick.label;
  line.querySelector(".changed").hidden = !pick.changed;
  line.querySelector(".left").hidden = !pick.gone;
  line.querySelector("button").ariaLabel = `Deselect ${pick.label}`;
  line.querySelector("button").addEventListener("click", () => { selection.delete(id); showSelection(); });
  return line;
}

// followRows notes what has become of the selected calls that this page has shown.
const shownHere = new Set();
function followRows() {
  for (const [id, pick] of selection) {
    const box = boxOf(id);
    if (box) shownHere.add(id);
    if (box) pick.changed = box.value !== pick.value;
    if (shownHere.has(id)) pick.gone = !box;
  }
  showSelection();
}

// tick keeps in sight what the growing form would cover: the open row, or else the ticked one.
function tick(box) {
  const row = isInSight(openRow()) && document.querySelector(".detail").checkVisibility() ? openRow() : box.closest("li");
  const [id, pick] = pickOf(box);
  if (box.checked) selection.set(id, pick);
  else selection.delete(id);
  followRows();
  row.scrollIntoView({ block: "nearest" });
  // In a narrow window the form lies over the list.
  const covered = row.getBoundingClientRect().bottom - several.getBoundingClientRect().top;
  if (several.checkVisibility() && covered > 0) scrollBy(0, covered);
}

function isInSight(row) {
  const box = row?.getBoundingClientRect();
  return row?.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}

if (several) {
  loadSelection();
  for (const box of rows.querySelectorAll(":checked")) selection.set(...pickOf(box)); // ticked before this script ran
  followRows();
  new MutationObserver(followRows).observe(rows, { subtree: true, childList: true, attributeFilter: ["value", "class"] });
  rows.addEventListener("click", (event) => {
    if (!event.target.matches("input")) return;
    tick(event.target);
    // A tick at the foot of the list brings the button up under the same finger.
    if (document.elementFromPoint(event.x, event.y)?.closest("#reject-selected")) hold("#reject-selected");
  });
  rows.addEventListener("inbox:opened", () => { shownHere.clear(); followRows(); });
  addEventListener("pageshow", (event) => { if (event.persisted) loadSelection(); followRows(); });
  document.getElementById("clear-selection").addEventListener("click", () => { selection.clear(); showSelection(); });
  several.addEventListener("submit", () => sessionStorage.setItem("selection-sent", "yes"));
  several.addEventListener("formdata", ({ formData }) => {
    formData.delete("call");
    for (const pick of selection.values()) formData.append("call", pick.value);
  });
}
