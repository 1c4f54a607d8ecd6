package chat_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
	"countersign/internal/server"
)

// hostSite is a company's site with a strict content security policy, in a browser without third-party cookies.
type hostSite struct {
	*apptest.Stack
	url        string
	page, chat *browser.Tab

	mu       sync.Mutex
	session  apptest.NewChatSession // nobody is signed in without OnBehalfOf
	tokens   []string
	settings string // more attributes of the script tag
	log      bytes.Buffer
}

func newHostSite(t *testing.T, overlays ...string) *hostSite {
	h := &hostSite{session: apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1"}}
	site := httptest.NewUnstartedServer(nil)
	t.Cleanup(site.Close)
	h.url = "http://" + strings.Replace(site.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	h.page = browser.New(t, h.url, browser.WithoutThirdPartyCookies(t))
	h.Stack = apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible).Start(
		server.Options{Log: slog.New(slog.NewTextHandler(h, &slog.HandlerOptions{Level: slog.LevelDebug}))},
		append(overlays, `agents: {support: {embed: {origins: ["`+h.url+`"]}}}`)...)
	app := h.Client("app")
	site.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var session apptest.NewChatSession
		var settings string
		h.with(func() { session, settings = h.session, h.settings })
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Security-Policy", "default-src 'self'; script-src "+h.URL+"; frame-src "+h.URL)
			fmt.Fprintf(w, `<!DOCTYPE html><html lang="en"><title>Shop</title><main><h1>Shop</h1><input aria-label="Search"><div id="here"></div></main>
				<script src="%s/embed.js" data-agent="support" data-token-url="/token" %s></script>`, h.URL, settings)
			return
		}
		token, err := app.StartChatSession(r.Context(), session)
		if err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		h.with(func() { h.tokens = append(h.tokens, token.Token) })
		_ = json.NewEncoder(w).Encode(token)
	})
	site.Start()
	return h
}

func (h *hostSite) with(use func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	use()
}

func (h *hostSite) Write(p []byte) (n int, err error) {
	h.with(func() { n, err = h.log.Write(p) })
	return n, err
}

func (h *hostSite) tokensGiven() (n int) {
	h.with(func() { n = len(h.tokens) })
	return n
}

func (h *hostSite) visit() {
	h.page.Leave(func() { h.page.Open("/") })
	h.chat = h.page.Frame(h.URL)
}

func (h *hostSite) say(text string, answers ...llmtest.Step) {
	h.Model.Script(answers...)
	h.chat.Type("#message", text)
	h.chat.Press(kb.Enter)
}

func (h *hostSite) waiting() (c approval.Call) {
	apptest.Eventually(h.T, "a call waits", func() bool {
		page, err := h.Calls("auditor", approval.CallFilter{Decision: approval.Pending})
		require.NoError(h.T, err)
		if len(page.Calls) > 0 {
			c = page.Calls[0]
		}
		return c.ID != ""
	})
	return c
}

func TestADraftAndAStreamOutliveTheirToken(t *testing.T) {
	t.Parallel()
	h := newHostSite(t)
	h.session.ExpiresIn = 3
	h.visit()
	pagetest.PressLauncher(h.page)
	rest := make(chan struct{})
	h.say("Hello", llmtest.Step{Text: "First **half** and [second](https://example.com) half", Wait: rest})
	h.chat.WaitText("First")
	h.chat.Type("#message", "Half a thou")
	h.chat.Wait(`document.getElementById("message").marked = true`)
	given := h.tokensGiven()
	apptest.Eventually(t, "the token is renewed twice", func() bool { return h.tokensGiven() >= given+2 })
	close(rest)
	h.chat.Wait(`document.getElementById("announcer").textContent === "First half and second half."`)
	h.chat.Wait(`document.activeElement.marked && document.activeElement.value === "Half a thou"`)

	// As after a night with the lid closed, no timer has run.
	h.with(func() { h.session.ExpiresIn = 3600 })
	given = h.tokensGiven()
	apptest.Eventually(t, "a lasting token is given", func() bool { return h.tokensGiven() > given })
	h.Advance(2 * time.Hour)
	h.say("Still there?", llmtest.Step{Text: "Yes, still here."})
	h.chat.WaitText("Yes, still here.")
	assert.Len(t, h.Model.Requests(), 2)

	// The site's next page has the chat as it was.
	h.chat.Type("#message", "For later")
	h.page.Wait(`JSON.stringify(sessionStorage).includes("For later")`)
	h.visit()
	h.chat.WaitText("Yes, still here.")
	assert.Equal(t, "For later", typed(h.chat))
	assert.False(t, browser.Eval[bool](h.chat, `document.hasFocus()`), "it takes the keyboard from the page")

	where := browser.Eval[string](h.chat, `JSON.stringify(performance.getEntries().map(e => e.name))`) +
		browser.Eval[string](h.page, `JSON.stringify([sessionStorage, localStorage, performance.getEntries().map(e => e.name)])`)
	h.with(func() { where += h.log.String() })
	assert.Contains(t, where, "route=/chat/:id")
	assert.NotContains(t, where, "cs_chat_")

	// Someone else signs in, in another tab, and the next token is theirs.
	h.chat.ClickText("Chats")
	h.chat.ClickText("New chat")
	h.chat.Type("#message", "Private")
	h.chat.Wait(`stream.readyState === EventSource.OPEN && (disconnect(), true)`) // or the stream might notice first
	h.with(func() { h.session.OnBehalfOf = "u2" })
	h.Advance(2 * time.Hour)
	h.chat.Click("#composer button")
	h.chat.Wait(`document.getElementById("message")?.value === ""`)
	assert.Equal(t, 1, chatsOfAll(h.Stack), "the first one's message went out as the second's")
	h.page.Wait(`!JSON.stringify(sessionStorage).includes("For later")`)

	// Nobody is signed in, and then somebody is.
	h.with(func() { h.session.OnBehalfOf = "" })
	h.visit()
	pagetest.InspectFrame(h.page, h.chat, "embed-signed-out", "The chat is not available just now")
	h.chat.WaitText("sign in again")
	h.with(func() { h.session.OnBehalfOf = "u1" })
	h.chat.ClickText("Try again")
	h.chat.WaitNoText("not available")
	assert.Zero(t, browser.Eval[int](h.page, `new Promise(done => {
		document.querySelector("countersign-chat").shadowRoot.querySelector("dialog").onclose = () => done(sessionStorage.length);
		Countersign.chat.close();
		Countersign.chat.remove();
	})`))
}

func chatsOfAll(s *apptest.Stack) (n int) {
	require.NoError(s.T, s.Database.Raw(s.T).QueryRow(`SELECT count(*) FROM conversations`).Scan(&n))
	return n
}

func TestAGuestInAHurry(t *testing.T) {
	t.Parallel()
	h := newHostSite(t)
	h.visit()
	pagetest.PressLauncher(h.page)

	// The chat is closed while its first message is on its way.
	h.chat.WaitText("How can support help?")
	h.chat.Wait(`(send => window.fetch = (url, options) => options.body ? new Promise(go => window.letGo = go).then(() => send(url, options)) : send(url, options))(fetch)`)
	h.say("First", llmtest.Step{Text: "Hello there."})
	h.chat.Click("#close")
	h.chat.Wait(`isOpen === false && window.letGo && (letGo(), true)`)
	h.chat.Wait(`document.querySelector(".starting")`)
	pagetest.PressLauncher(h.page)
	h.chat.WaitText("Hello there.")
	assert.Empty(t, typed(h.chat))
	assert.NotContains(t, browser.Eval[string](h.page, `JSON.stringify(sessionStorage)`), "First")

	// The page comes back from the browser's cache, after another has changed the draft.
	h.chat.Type("#message", "Older")
	h.page.Wait(`Object.entries(sessionStorage).some(([key, kept]) => kept.includes("Older") && (sessionStorage[key] = kept.replace("Older", "Newer")))`)
	given := h.tokensGiven()
	h.page.Wait(`dispatchEvent(new PageTransitionEvent("pageshow", {persisted: true}))`)
	apptest.Eventually(t, "the site is asked again who is signed in", func() bool { return h.tokensGiven() > given })
	h.chat = h.page.Frame(h.URL)
	h.chat.Wait(`document.getElementById("message")?.value === "Newer"`)

	// A low window still shows what waits for an answer.
	h.page.Viewport(740, 330)
	h.chat.Wait(`innerHeight === 330`)
	h.say("Close it", llmtest.Step{Calls: []llmtest.Call{{Name: "close_account"}}})
	h.chat.WaitText("Waiting for your confirmation.")
	h.chat.Wait(`document.getElementById("messages").clientHeight > 200 && scrollY > 0`)

	// The site's route gives a token for another agent.
	h.Reload(`agents: {internal: {models: [main/scripted]}}`)
	h.with(func() { h.session.Agent = "internal" })
	h.page.Viewport(1280, 800)
	h.visit()
	h.chat.WaitText("a token for another agent")
}

func TestAFrameThatIsRefusedLeavesAWayOut(t *testing.T) {
	t.Parallel()
	h := newHostSite(t)
	h.page.Tolerate("frame-ancestors", "postMessage")
	h.Reload(`agents: {support: {embed: {origins: ["https://shop.example.com"]}}}`)
	h.page.Viewport(375, 740)
	h.page.Open("/")
	pagetest.PressLauncher(h.page)
	const cover = `document.querySelector("countersign-chat").shadowRoot.querySelector(".cover")`
	h.page.Wait(cover + `.innerText.includes("not available")`)
	assert.Zero(t, h.tokensGiven())
	h.page.Axe()
	h.page.ClickInside("countersign-chat", ".cover button:last-child")
	h.page.Wait(pagetest.Launcher + `.ariaExpanded === "false"`)

	h.Reload(`agents: {support: {embed: {origins: ["` + h.url + `"]}}}`)
	pagetest.PressLauncher(h.page)
	h.page.ClickInside("countersign-chat", ".cover button")
	h.page.Wait(cover + `.hidden`)
	h.page.Frame(h.URL).WaitText("How can support help?")
}

func TestAReturningGuestFindsTheDecisionByKeyboard(t *testing.T) {
	t.Parallel()
	h := newHostSite(t)
	h.settings = `data-title="Help <b>" data-accent="gold"`
	h.visit()
	h.page.Wait(`document.querySelector("input").focus() ?? true`)
	h.page.Press(kb.Tab + kb.Enter)
	h.chat.Wait(`document.hasFocus() && document.activeElement.id === "message"`)
	h.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}}, llmtest.Step{Text: "It is refunded."})
	h.page.Press("Refund" + kb.Enter)
	h.chat.WaitText("Waiting for review.")
	call := h.waiting()

	h.Comment("manager", call.ID, "What broke?")
	pagetest.InspectFrame(h.page, h.chat, "embed-question", "What broke?")
	assert.Equal(t, "Help <b>", h.chat.Text(".embed-head"))
	h.chat.Type(".own-thread textarea", "The boiler.")
	h.chat.DoubleClick(".own-thread button")
	h.chat.WaitText("Add to your answer")
	assert.Equal(t, []string{"What broke?", "The boiler."}, commentsOn(h.Stack, call))

	h.page.Press(kb.Escape)
	h.page.Wait(pagetest.Launcher + `.matches(":focus[aria-expanded=false]")`)
	h.chat.WaitNoText("The boiler.")
	h.Decide("manager", call.ID, apptest.Approve())
	h.Continuation(call.RunID)
	hasNews := pagetest.Launcher + `?.innerText === "1" && ` + pagetest.Launcher + `.ariaLabel === "Help <b>: 1 chat has news"`
	h.page.Wait(hasNews)

	h.Advance(48 * time.Hour)
	h.page = h.page.Beside()
	h.visit()
	h.page.Wait(hasNews)
	h.page.Axe()
	h.chat.Wait(`stream.readyState === EventSource.CLOSED`) // a closed chat that awaits nothing holds no stream
	pagetest.PressLauncher(h.page)
	pagetest.InspectFrame(h.page, h.chat, "embed-list", "New")
	h.chat.ClickText("Refund")
	h.chat.WaitText("It is refunded.")
	apptest.Eventually(t, "the news is seen", func() bool {
		c, err := h.DB.Conversation(t.Context(), call.ConversationID)
		return err == nil && !c.Unseen
	})
	h.page.Viewport(375, 740)
	h.chat.Wait(`innerWidth === 375 && innerHeight === 740`)
	h.chat.Click("#close")
	h.chat.Wait(`document.querySelector(".starting") && stream.readyState === EventSource.CLOSED`)
	assert.Empty(t, browser.Eval[string](h.page, pagetest.Launcher+`.innerText`))
	assert.Len(t, h.Shop.Ledger(), 1)
}

func TestAGuestEditsAndConfirmsInline(t *testing.T) {
	t.Parallel()
	h := newHostSite(t, `rules: [{name: own, tools: [issue_refund], then: confirm}]`)
	h.settings = `data-target="#here" data-accent="#111"`
	h.visit()
	visits := browser.Eval[int](h.page, `history.length`)
	h.say("Refund", llmtest.Step{Calls: []llmtest.Call{apptest.Refund("50")}}, llmtest.Step{Text: "It is refunded."})
	h.chat.WaitText("Sending a message withdraws")
	h.chat.Wait(`(b => document.elementFromPoint(b.x + 5, b.y + 5)?.innerText)(document.querySelector("[value=approve]").getBoundingClientRect()) === "Confirm"`)
	pagetest.InspectFrame(h.page, h.chat, "embed-confirm", "Waiting for your confirmation.")
	h.chat.Type("#message", "Typed before")
	h.chat.ClickText("Details")
	h.chat.Click("#edit")
	pagetest.InspectFrame(h.page, h.chat, "embed-edit", "Review change")
	h.chat.Type(`[name="arg.amount"]`, "forty")
	h.chat.Click("#preview")
	h.chat.Wait(`document.querySelector("[aria-invalid=true]")?.value === "forty"`)
	h.chat.Type(`[name="arg.amount"]`, "40")
	h.chat.Click("#preview")
	h.chat.DoubleClick("#approve")
	h.chat.WaitText("It succeeded.")
	h.chat.ClickText("Open the chat")
	h.chat.WaitText("It is refunded.")
	assert.Equal(t, "Typed before", typed(h.chat))
	assert.Equal(t, []string{apptest.RefundOf("40")}, h.Shop.Bodies())
	assert.Equal(t, visits, browser.Eval[int](h.page, `history.length`), "Back still leaves the site's page")

	// Each side takes a message only from the other. The page sends itself one, and so does the frame.
	given := h.tokensGiven()
	const heard = `new Promise(done => { addEventListener("message", () => setTimeout(done, 0, true)); postMessage(%s, "*") })`
	h.page.Wait(`(window.asked = 0, window.fetch = () => ++asked)`)
	browser.Eval[bool](h.page, fmt.Sprintf(heard, `{countersign: "token"}`))
	browser.Eval[bool](h.chat, fmt.Sprintf(heard, `{countersign: "open", open: false}`))
	assert.Zero(t, browser.Eval[int](h.page, `asked`))
	assert.Equal(t, given, h.tokensGiven())
	assert.Contains(t, h.chat.Text("main"), "It is refunded.")
}
