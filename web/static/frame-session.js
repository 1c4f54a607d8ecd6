// The embedded chat's token: asked of the host page, sent only in a header, and renewed before it expires.
"use strict";
/* global connect, hello, memory, onHost, startOver, tellHost */

const hostPatience = 15000; // milliseconds
const askAgainAfter = 30000; // when a new token was not to be had, and nobody is waiting
let token, renewing, renewal, failedAt = -Infinity;

function renew() {
  renewing ??= hello.then(askHost).then((fresh) => (token = fresh), (error) => {
    failedAt = performance.now();
    throw error;
  }).finally(() => (renewing = undefined));
  return renewing;
}

let answerOfHost;
onHost("token", (answer) => answerOfHost?.(answer.token));

function askHost() {
  return new Promise((resolve, reject) => {
    answerOfHost = (fresh) => (fresh ? resolve(fresh) : reject(new Error("the page gave no token")));
    setTimeout(answerOfHost, hostPatience);
    tellHost("token");
  });
}

// The stream is opened again under the new token. Nothing on the page is replaced.
function renewIn(time) {
  clearTimeout(renewal);
  renewal = setTimeout(() => renew().then(connect, () => renewIn(askAgainAfter)), Math.max(time, 1000));
}

// fetchAsGuest tries once more with a new token, since timers stop while a device sleeps. A refused request has done nothing.
async function fetchAsGuest(url, { background, ...options } = {}) {
  const send = (bearer) => fetch(url, { ...options, credentials: "omit", headers: { ...options.headers, Authorization: "Bearer " + bearer } });
  const used = token;
  let response = used && await send(used);
  if (response?.status === 401 && token !== used) response = await send(token); // it was renewed meanwhile
  if (!response || response.status === 401) {
    if (background && performance.now() - failedAt < askAgainAfter) throw new Error("there is no token");
    response = await send(await renew());
  }
  const guest = response.headers.get("Countersign-Guest");
  if (guest) {
    const left = Number(response.headers.get("Countersign-Expires-In"));
    renewIn(left - Math.min(left / 3, 120000));
    if (guest !== memory.guest) startOver(guest);
  } else if (response.status === 401) {
    failedAt = performance.now();
  }
  return response;
}

// GuestStream stands in for EventSource, which cannot send a header. It reads only what our server writes.
class GuestStream extends EventTarget {
  readyState = EventSource.CONNECTING;
  #ending = new AbortController();

  constructor(url) {
    super();
    const ended = () => this.#tell("error");
    this.#read(url).then(ended, ended);
  }

  close() {
    this.readyState = EventSource.CLOSED;
    this.#ending.abort();
  }

  #tell(type, data) {
    if (this.readyState !== EventSource.CLOSED) this.dispatchEvent(new MessageEvent(type, { data }));
  }

  async #read(url) {
    const response = await fetchAsGuest(url, { background: true, signal: this.#ending.signal, headers: { Accept: "text/event-stream" } });
    if (!response.ok || this.#ending.signal.aborted) return;
    this.readyState = EventSource.OPEN;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done;) {
      const events = (rest + piece.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        const [type, ...lines] = event.split("\n").map((line) => line.slice(line.indexOf(" ") + 1));
        this.#tell(type, lines.join("\n"));
      }
    }
  }
}
