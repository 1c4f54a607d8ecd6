// Signing out takes the other tabs along, and leaves nothing for the next person.
"use strict";
/* global signedIn */

const signOuts = new BroadcastChannel("sign-out");

addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.id !== "sign-out") return;
  sessionStorage.clear();
  signOuts.postMessage(signedIn);
});

signOuts.addEventListener("message", () => {
  sessionStorage.clear();
  if (signedIn) location.replace("/login");
});
