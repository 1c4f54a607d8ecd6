// Keeps a stop's reason until it is sent, and a second click on Lift from lifting another stop.
"use strict";
/* global forgetDraft, hold, saveDraft */

const stopReason = document.getElementById("reason");
if (stopReason.defaultValue) saveDraft(stopReason); // it was refused
stopReason.form.addEventListener("submit", () => forgetDraft(stopReason));

// After a stop is lifted, the next one moves up into its place.
if (document.getElementById("flash")) hold("[action='/stops/lift'] button");
