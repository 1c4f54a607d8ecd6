// The embedded chat's talk with the page around it, and what that page keeps for it.
"use strict";

const hostEvents = new EventTarget();
let hostOrigin;

// hello resolves to the host page's settings.
const hello = new Promise((resolve) => {
  const listed = document.documentElement.dataset.origins.split(" ");
  addEventListener("message", ({ source, origin, data }) => {
    if (source !== parent || !listed.includes(origin) || typeof data?.countersign !== "string") return;
    if (data.countersign === "hello" && !hostOrigin) {
      hostOrigin = origin;
      Object.assign(memory, data.memory);
      tellHost("ready");
      resolve(data);
    }
    hostEvents.dispatchEvent(new CustomEvent(data.countersign, { detail: data }));
  });
});

const onHost = (type, listener) => hostEvents.addEventListener(type, ({ detail }) => listener(detail));
const tellHost = (type, fields) => hostOrigin && parent.postMessage({ countersign: type, ...fields }, hostOrigin);

// A browser that blocks third-party cookies gives a frame no storage. So the host page keeps
// whose chat this is, its page and its drafts, for as long as the tab is open. It never keeps the token.
const memory = { guest: "", path: "", items: {} };

function remember(change) {
  Object.assign(memory, change);
  tellHost("remember", { memory });
}

const frameStorage = {
  getItem: (key) => memory.items[key] ?? null,
  setItem: (key, value) => remember({ items: { ...memory.items, [key]: value } }),
  removeItem(key) {
    delete memory.items[key];
    remember();
  },
};
