// A stop's reason is a draft until it is sent, and again if it comes back.
"use strict";

const stopReason = document.getElementById("reason");
if (stopReason.defaultValue) saveDraft(stopReason);
stopReason.form.addEventListener("submit", () => forgetDraft(stopReason));
