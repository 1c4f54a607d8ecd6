// Keeps a stop's reason until it is sent, and a second click on Lift from lifting another stop.
"use strict";

const stopReason = document.getElementById("reason");
if (stopReason.defaultValue) saveDraft(stopReason); // it was refused
stopReason.form.addEventListener("submit", () => forgetDraft(stopReason));

// After a stop is lifted, the next one moves up into its place.
if (document.getElementById("flash")) {
  const lifts = document.querySelectorAll("[action='/stops/lift'] button");
  lifts.forEach((button) => (button.disabled = true));
  setTimeout(() => lifts.forEach((button) => (button.disabled = false)), 1500);
}
