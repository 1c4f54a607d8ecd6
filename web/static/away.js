// The days of a loan are in the reader's time zone, unless they name another.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const zone = document.getElementById("zone");
  if (zone && !zone.value) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
});
