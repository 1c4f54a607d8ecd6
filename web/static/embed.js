// Adds Countersign's chat to a page of your own site:
//
//   <script src="https://approvals.example.com/embed.js" data-agent="support" data-token-url="/chat-token" defer></script>
(() => {
  "use strict";

  const script = document.currentScript;
  const server = new URL(script.src).origin;
  const phone = matchMedia("(max-width: 32rem), (max-height: 36rem)");

  const css = `
    :host { all: initial; --fill: var(--brand, #4c4fd6); --text: #fff; }
    @supports (color: oklch(from red l c h)) {
      :host { --dark: clamp(0, (0.179 - y) * 100000, 1); --text: color(from var(--fill) xyz calc(0.9504 * var(--dark)) var(--dark) calc(1.089 * var(--dark)) / 1); }
    }
    :host(.inline) { position: relative; display: block; height: 100%; min-height: 540px; }
    iframe { display: block; width: 100%; height: 100%; min-height: inherit; border: 0; }
    .launcher, dialog { position: fixed; z-index: 2147483000; box-sizing: border-box; padding: 0; border: 0; }
    .launcher { inset: auto 20px 20px auto; display: grid; place-items: center; width: 56px; height: 56px; border-radius: 50%; background: var(--fill); box-shadow: 0 4px 16px #0004; color: var(--text); cursor: pointer; }
    .launcher:focus-visible { outline: 2px solid #000; outline-offset: 2px; box-shadow: 0 0 0 6px #fff; }
    svg { width: 24px; height: 24px; fill: none; stroke: currentColor; stroke-width: 1.4; stroke-linecap: round; stroke-linejoin: round; }
    .badge { position: absolute; top: -4px; right: -4px; padding: 0 6px; border: 2px solid #fff; border-radius: 12px; background: #c22a35; color: #fff; font: 600 12px/19px system-ui, sans-serif; }
    .badge:empty { display: none; }
    .status { position: fixed; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
    dialog { inset: auto 20px 88px auto; width: 400px; height: min(680px, 100dvh - 108px); margin: 0; overflow: hidden; border-radius: 14px; box-shadow: 0 0 0 1px #8883, 0 12px 40px #0004; }
    dialog:modal { inset: 0; width: 100%; max-width: none; height: 100dvh; max-height: none; border-radius: 0; }
    .cover:not([hidden]) { position: absolute; inset: 0; display: flex; flex-flow: row wrap; place-content: center; gap: 8px; background: #fff; color: #171a21; font: 15px/1.5 system-ui, sans-serif; }
    .cover p { width: 100%; text-align: center; }
    .cover button { min-height: 40px; padding: 0 16px; font: inherit; }
    @media print { .launcher, dialog { display: none; } }`;
  const icons = {
    closed: "M2 4a1.5 1.5 0 0 1 1.5-1.5h9A1.5 1.5 0 0 1 14 4v6a1.5 1.5 0 0 1-1.5 1.5H7.5L4.5 14v-2.5h-1A1.5 1.5 0 0 1 2 10z",
    open: "M3.5 6L8 10.5 12.5 6",
  };

  function element(name, attributes, ...children) {
    const made = name === "svg" || name === "path" ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    made.append(...children);
    return made;
  }

  async function fetchToken(url) {
    const response = await fetch(url, { method: "POST" });
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    return response.json();
  }

  // keeper holds the frame's page and drafts in this tab. Where storage is refused, they last as long as the frame.
  function keeper(key) {
    const attempt = (use) => { try { return use(); } catch { return undefined; } };
    const get = () => attempt(() => JSON.parse(sessionStorage.getItem(key))) ?? {};
    return {
      get,
      set: (change) => attempt(() => sessionStorage.setItem(key, JSON.stringify({ ...get(), ...change }))),
      clear: () => attempt(() => sessionStorage.removeItem(key)),
    };
  }

  // covered hides the frame until it answers. What it shows otherwise is an error page, which has no way out.
  function covered(frame, close) {
    const words = element("p", { role: "status" }), again = element("button", { type: "button" }, "Try again");
    const cover = element("div", { class: "cover" }, words, again);
    if (close) cover.append(Object.assign(element("button", { type: "button" }, "Close"), { onclick: close }));
    let silence;

    function setReady(ready) {
      const hadFocus = cover.matches(":focus-within");
      clearTimeout(silence);
      words.textContent = "Loading…";
      cover.hidden = ready;
      frame.inert = !ready;
      if (ready && hadFocus) frame.focus();
    }
    function reload() {
      setReady(false);
      cover.before(frame); // unlike a new src, this adds nothing to the history
    }
    frame.addEventListener("load", () => (silence = setTimeout(() => {
      words.textContent = "The chat is not available just now.";
      console.warn(`Countersign: ${frame.src} did not answer. Is ${location.origin} among that agent's embed.origins?`);
    }, 3000)));
    again.addEventListener("click", reload);
    setReady(false);
    return {
      parts: [frame, cover],
      ready: () => setReady(true),
      isReady: () => cover.hidden,
      reload,
      focus: () => (cover.hidden ? frame : again).focus(),
    };
  }

  // floating puts the chat behind a launcher. On a phone it fills the screen, and the page behind it is inert.
  function floating(root, chat, title, signal, onToggle) {
    const icon = element("path", {}), badge = element("span", { class: "badge", "aria-hidden": true });
    const status = element("div", { class: "status", role: "status" });
    const picture = element("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, icon);
    const launcher = element("button", { class: "launcher", type: "button", "aria-haspopup": "dialog" }, picture, badge);
    const panel = element("dialog", { "aria-label": title }, ...chat.parts);
    root.append(launcher, panel, status);

    function showNews(count) {
      const news = count && !panel.open ? `${count} ${count === 1 ? "chat has" : "chats have"} news` : "";
      badge.textContent = news && count;
      status.textContent = news && `${title}: ${news}`;
      launcher.setAttribute("aria-label", status.textContent || title);
      launcher.setAttribute("aria-expanded", panel.open);
      icon.setAttribute("d", panel.open ? icons.open : icons.closed);
    }
    function toggled() {
      showNews(0);
      onToggle(panel.open);
    }
    function open() {
      if (!panel.open) panel[phone.matches ? "showModal" : "show"]();
      chat.focus();
      toggled();
    }
    function close() {
      if (!panel.open) return;
      panel.close();
      launcher.focus();
    }
    launcher.addEventListener("click", (event) => event.detail < 2 && (panel.open ? close() : open()));
    panel.addEventListener("close", toggled, { signal });
    phone.addEventListener("change", () => {
      if (!panel.open) return;
      panel.close();
      open();
    }, { signal });
    showNews(0);
    // Left open on the site's last page, it stays open without taking the keyboard. On a phone it would hide this page.
    const reopen = () => { panel.open = !phone.matches; toggled(); };
    return { open, close, showNews, reopen };
  }

  // mount takes the script tag's settings, or getToken in place of tokenUrl. It needs the page's body.
  function mount({ agent, tokenUrl, getToken = tokenUrl && (() => fetchToken(tokenUrl)), target, title, greeting, accent }) {
    const place = typeof target === "string" ? document.querySelector(target) : target;
    if (!agent || !getToken) throw new Error("Countersign: give data-agent and data-token-url");
    if (target !== undefined && !place) throw new Error(`Countersign: nothing on this page matches ${target}`);
    if (accent && !CSS.supports("color", accent)) throw new Error(`Countersign: ${accent} is not a colour`);

    const kept = keeper(`countersign ${server} ${agent}`), mounted = new AbortController();
    const box = element("countersign-chat", { class: place ? "inline" : "" }), root = box.attachShadow({ mode: "open" });
    const frame = element("iframe", { title: title || "Chat", src: `${server}/embed/${encodeURIComponent(agent)}` });
    const sheet = new CSSStyleSheet(); // unlike a style element, it needs nothing of the site's content security policy
    sheet.replaceSync(css);
    root.adoptedStyleSheets = [sheet];
    if (accent) box.style.setProperty("--brand", accent);

    let isOpen = Boolean(place);
    const post = (type, fields) => frame.contentWindow?.postMessage({ countersign: type, ...fields }, server);
    const tell = (type, fields) => chat.isReady() && post(type, fields);
    const chat = covered(frame, !place && (() => launcher.close()));
    const launcher = place ? undefined : floating(root, chat, frame.title, mounted.signal, (open) => {
      isOpen = open;
      kept.set({ open });
      tell("open", { open });
    });
    frame.addEventListener("load", () => post("hello", { title, greeting, accent, inline: Boolean(place), memory: kept.get().memory }));
    // A page that comes back from the browser's cache has the token and the drafts of the past.
    addEventListener("pageshow", (event) => event.persisted && chat.reload(), { signal: mounted.signal });

    function begin() {
      chat.ready();
      tell("open", { open: isOpen });
    }
    async function giveToken() {
      try {
        const answer = await getToken(), token = answer?.token ?? answer;
        if (typeof token !== "string" || !token.startsWith("cs_chat_")) throw new Error("the answer has no chat session's token");
        tell("token", { token });
      } catch (error) {
        console.warn("Countersign: no token for the chat:", error);
        tell("token");
      }
    }
    addEventListener("message", ({ source, origin, data }) => {
      if (source !== frame.contentWindow || origin !== server) return;
      if (data.countersign === "ready") begin();
      if (data.countersign === "token") giveToken();
      if (data.countersign === "remember") kept.set({ memory: data.memory });
      if (data.countersign === "news") launcher?.showNews(data.count);
      if (data.countersign === "close") launcher?.close();
    }, { signal: mounted.signal });

    if (place) root.append(...chat.parts);
    (place ?? document.body).append(box);
    if (kept.get().open) launcher?.reopen();
    return {
      open: () => (launcher ? launcher.open() : chat.focus()),
      close: () => launcher?.close(),
      remove: () => { mounted.abort(); box.remove(); kept.clear(); },
    };
  }

  function start() {
    if (script.dataset.agent !== undefined) window.Countersign.chat ??= mount({ ...script.dataset });
  }

  window.Countersign ??= { mount };
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
