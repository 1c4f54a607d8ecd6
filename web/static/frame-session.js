// The embedded chat's token: asked of the host page, sent only in a header, and renewed before it expires.
"use strict";
/* global connect, hello, memory, onHost, startOver, tellHost */

const hostPatience = 15000; // milliseconds
const askAgainAfter = 30000; // when a new token was not to be had, and nobody is waiting
const noToken = "cs_chat_"; // the server's refusal of it tells the customer what to do
let token, renewing, renewal, refusedAt = -Infinity;

// renew resolves to whether the page gave a token.
function renew() {
  renewing ??= hello.then(askHost).then((fresh) => {
    renewing = undefined;
    token = fresh ?? token;
    if (fresh) refusedAt = -Infinity;
    return Boolean(fresh);
  });
  return renewing;
}

let answerOfHost;
onHost("token", (answer) => answerOfHost?.(answer.token));

function askHost() {
  return new Promise((resolve) => {
    answerOfHost = resolve;
    setTimeout(resolve, hostPatience);
    tellHost("token");
  });
}

// The stream is opened again under the new token. Nothing on the page is replaced.
function renewIn(time) {
  clearTimeout(renewal);
  renewal = setTimeout(async () => (await renew() ? connect() : renewIn(askAgainAfter)), Math.max(time, 1000));
}

// fetchAsGuest tries once more with a new token, since timers stop while a device sleeps. A refused request has done nothing.
async function fetchAsGuest(url, options = {}) {
  // A form says who filled it in, since the next token may be another customer's.
  const headers = { ...options.headers, "Countersign-Agent": document.documentElement.dataset.agent };
  if (options.body) headers["Countersign-Guest"] = memory.guest;
  const send = () => fetch(url, { ...options, credentials: "omit", headers: { ...headers, Authorization: "Bearer " + (token ?? noToken) } });

  if (!token) await renew();
  const used = token;
  let response = await send();
  if (response.status === 401 && token !== used) response = await send(); // it was renewed meanwhile
  if (response.status === 401 && token && await renew()) response = await send();
  noteSession(response);
  return response;
}

function noteSession({ status, headers }) {
  refusedAt = status === 401 ? performance.now() : -Infinity;
  const guest = headers.get("Countersign-Guest");
  if (!guest) return;
  const left = Number(headers.get("Countersign-Expires-In"));
  renewIn(left - Math.min(left / 3, 120000));
  if (guest !== memory.guest) startOver(guest);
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
    if (performance.now() - refusedAt < askAgainAfter) return;
    const response = await fetchAsGuest(url, { signal: this.#ending.signal, headers: { Accept: "text/event-stream" } });
    if (!response.ok || this.#ending.signal.aborted) return;
    this.readyState = EventSource.OPEN;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done;) {
      const events = (rest + piece.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        const [type, ...lines] = event.split("\n").map((line) => line.slice(line.indexOf(" ") + 1));
        this.#tell(type, lines.join("\n"));
        await Promise.resolve(); // as with EventSource, what a listener has queued runs before the next event
      }
    }
  }
}
