package chat_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

const (
	sendButton = "#composer button"
	unsure     = "Your message could not be sent, or the answer was lost."
)

// refundOnce scripts a refund that needs nobody, and the answer after it.
func refundOnce(s *apptest.Stack) {
	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("150")}}, llmtest.Step{Text: "Refunded."})
}

// chatsOf counts the customer's conversations.
func chatsOf(t *testing.T, s *apptest.Stack) int {
	return strings.Count(pagetest.SignedIn(t, s, "customer").Get("/chat").Body, `<li id="chat-`)
}

func TestBackAfterAFirstMessageNeverSendsItAgain(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	p := newProxy(t, s)
	window := browser.New(t, p.URL)
	for i, way := range []struct{ scripts, cache bool }{{true, false}, {true, true}, {false, false}, {false, true}} {
		tab := window.Another()
		if !way.scripts {
			tab.DisableScripts()
		}
		p.cacheable.Store(way.cache)
		pagetest.VisitAs(t, s, tab, "customer", "/chat")
		refundOnce(s)
		tab.Type("#message", "Refund 150, please.")
		tab.Leave(func() { tab.Click(sendButton) })
		chat := tab.Path()
		pagetest.SignedIn(t, s, "customer").Await(chat, "Refunded.")

		tab.Back()
		if way.cache && !way.scripts { // nothing can change a page that the browser kept, but its key still holds
			tab.Type("#message", "Refund 150, please.")
			tab.Leave(func() { tab.Click(sendButton) })
			assert.Equal(t, chat, tab.Path())
		} else {
			tab.Wait(`location.pathname === "/chat" && document.getElementById("message").value === "" && document.getElementById("unsure").hidden`)
		}
		assert.Len(t, s.Shop.Ledger(), i+1, "%+v", way)
		assert.Equal(t, i+1, chatsOf(t, s), "%+v", way)
	}
}

func TestAFailedSendKeepsItsTextAndArrivesOnce(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	p := newProxy(t, s)
	tab := pagetest.VisitAs(t, s, browser.New(t, p.URL), "customer", "/chat")

	// A first message whose answer is lost, reloaded and sent again.
	refundOnce(s)
	p.onNextPost(p.loseAnswer)
	tab.Type("#message", "Refund 150.")
	tab.Press(kb.Enter)
	pagetest.Inspect(tab, "chat-unsure", unsure)
	tab.Reload()
	tab.WaitText(unsure)
	assert.Equal(t, "Refund 150.", typed(tab))
	tab.Leave(func() { tab.Click(sendButton) })
	tab.WaitText("Refunded.")
	assert.Empty(t, typed(tab))
	assert.Equal(t, 1, chatsOf(t, s))

	// One that never reached the server.
	waitForStream(tab)
	p.onNextPost(badGateway)
	tab.Type("#message", "Thanks.")
	tab.Press(kb.Enter)
	tab.WaitText(unsure)
	assert.NotContains(t, tab.Text("body"), "Bad Gateway")
	assert.Equal(t, 1, strings.Count(tab.Text("body"), "could not be sent"))
	assert.Equal(t, "Thanks.", typed(tab))

	// Its answer is lost too, but the chat shows that it arrived.
	s.Model.Script(llmtest.Step{Text: "You are welcome."})
	p.onNextPost(p.loseAnswer)
	tab.Press(kb.Enter)
	tab.WaitText("You are welcome.")
	tab.Wait(`!document.querySelector(".htmx-request")`)
	assert.Empty(t, typed(tab))
	assert.NotContains(t, tab.Text("body"), "could not be sent")
	assert.Equal(t, 1, strings.Count(tab.Text("#messages"), "Thanks."))

	// One that is reworded after its answer was lost.
	tab.Open("/chat")
	p.onNextPost(p.loseAnswer)
	tab.Type("#message", "Refund 20")
	tab.Press(kb.Enter)
	tab.WaitText(unsure)
	tab.Press(", please" + kb.Enter)
	tab.WaitText("did arrive before you changed it")
	assert.Equal(t, "Refund 20, please", typed(tab))
	assert.Equal(t, 2, chatsOf(t, s))
	assert.Len(t, s.Shop.Ledger(), 1)
}

func TestTypingSurvivesASlowSendAnotherAgentAndSigningIn(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), `agents: {sales: {models: [main/scripted], tools: [lookup_order]}}`)
	p := newProxy(t, s)
	tab := pagetest.VisitAs(t, s, browser.New(t, p.URL), "customer", "/chat")
	tab.Type("#message", "First.")
	tab.Leave(func() { tab.Click(".welcome .tabs a:not([aria-current])") })
	assert.Equal(t, "First.", typed(tab))

	// A new page would drop the keys that are pressed while it loads.
	tab.Wait(`window.testSamePage = true`)
	for _, next := range []string{"Second.", "Third."} {
		s.Model.Script(llmtest.Step{Text: "Before " + next})
		release := p.holdNextPost()
		tab.Press(kb.End + kb.Enter + " " + next)
		release()
		tab.WaitText("Before " + next)
		tab.Wait(`!document.querySelector(".htmx-request")`)
		assert.Equal(t, next, typed(tab))
		waitForStream(tab)
	}
	chat := tab.Path()
	assert.True(t, browser.Eval[bool](tab, `window.testSamePage === true`))
	assert.Equal(t, 1, chatsOf(t, s))

	// What replaces a message on its way stays whole, though it begins alike.
	s.Model.Script(llmtest.Step{Text: "Before the last."})
	tab.Type("#message", "T")
	release := p.holdNextPost()
	tab.Press(kb.Enter)
	tab.Type("#message", "Third.")
	release()
	tab.WaitText("Before the last.")
	tab.Wait(`!document.querySelector(".htmx-request")`)
	assert.Equal(t, "Third.", typed(tab))

	tab.SetCookie(&http.Cookie{Name: "countersign_session", Value: "over"})
	tab.Leave(func() { tab.Press(kb.Enter) })
	tab.Type(`input[name="email"]`, s.WithPassword("customer"))
	tab.Type(`input[name="password"]`, apptest.Password)
	tab.Press(kb.Enter)
	tab.WaitText(unsure)
	assert.Equal(t, chat, tab.Path())
	assert.Equal(t, "Third.", typed(tab))
	tab.Open("/chat")
	assert.Empty(t, typed(tab))
}

func TestEachButtonSurvivesADoubleClickAndAReloadWithADraft(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), keepWaiting)
	closing := func(why string) llmtest.Call {
		return llmtest.Call{Name: "close_account", Arguments: `{"why":"` + why + `"}`}
	}
	run := s.Ask(closing("moving"), closing("bored"), apptest.Refund("5000"))
	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	tab.Latency(200 * time.Millisecond)
	tab.Type("#message", "Half a thought")
	press := func(button, then string) {
		t.Helper()
		tab.Leave(func() { tab.DoubleClick(button) })
		tab.Reload()
		tab.WaitText(then)
		assert.Equal(t, pagetest.PageOfChat(run), tab.Path())
		assert.Equal(t, "Half a thought", typed(tab), button)
	}

	press(`[value="approve"]`, "It waits for the decision on “Close account” and “Issue refund, 5,000.00 EUR”")
	press(`[value="reject"]`, "Declined. Nothing was done.")
	pagetest.Inspect(tab, "chat-step", "Withdrawing this also stops “Close account”")
	tab.WaitText("Withdraw both")
	press(".status-card .danger", "It was withdrawn together with “Issue refund, 5,000.00 EUR”.")
	assert.Len(t, s.Call(run.Calls[0].ID).Reviews, 1)

	s.Model.Script(llmtest.Step{Text: "Thinking it over.", Wait: make(chan struct{})})
	s.Send("customer", run.ConversationID, "Refund 150 instead.")
	tab.WaitText("Thinking")
	press("#stop button", "You stopped this answer.")
	refundOnce(s)
	press(".retry button", "Refunded.")

	waitForStream(tab)
	s.Model.Script(llmtest.Step{Text: "Go on."})
	tab.DoubleClick(sendButton)
	tab.WaitText("Go on.")
	tab.Reload()
	assert.Equal(t, 1, strings.Count(tab.Text("#messages"), "Half a thought"))
	assert.Empty(t, typed(tab))
	assert.Equal(t, []string{apptest.RefundOf("150")}, s.Shop.Bodies())
}

func TestTheWarningRefusesOnceWithoutTheStream(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	p := newProxy(t, s)
	p.noStream.Store(true)
	window := browser.New(t, p.URL)
	for _, scripts := range []bool{true, false} {
		tab, chat := window.Another(), s.Say("customer", "", "Hello")
		if !scripts {
			tab.DisableScripts()
		}
		pagetest.VisitAs(t, s, tab, "customer", pagetest.PageOfChat(chat))
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
		run := s.Say("customer", chat.ConversationID, "Refund 5000.")

		tab.Type("#message", "Never mind")
		tab.Click(sendButton)
		tab.WaitText("Not sent, since a request is waiting.")
		assert.Contains(t, tab.Text(".actions"), "the request that is waiting: “Issue refund, 5,000.00 EUR”")
		assert.Equal(t, approval.Pending, s.Call(run.Calls[0].ID).Decision)
		tab.Click(sendButton)
		tab.WaitText("The request was withdrawn.")
		assert.Empty(t, typed(tab))
	}
}

// Nothing here is remembered by one server: the forms have no field for that.
func TestAFormThatIsSentAgainChangesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		customer := pagetest.SignedIn(t, s, "customer")
		twice := func(run approval.Run, path string, fields ...string) {
			t.Helper()
			for range 2 {
				assert.Equal(t, pagetest.PageOfChat(run), customer.Post(path, fields...).Location, path)
			}
		}
		for _, action := range []string{"approve", "reject"} {
			run := s.Ask(llmtest.Call{Name: "close_account"})
			twice(run, pagetest.PageOfCall(run.Calls[0])+"/decision?from=chat", "action", action, "revision", "1")
			s.Continuation(run.ID)
			assert.Len(t, s.Call(run.Calls[0].ID).Reviews, 1)
		}
		assert.Len(t, s.Shop.Ledger(), 1)

		run := s.Say("customer", "", "Hello")
		chat := pagetest.PageOfChat(run)
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
		customer.Post(chat, "key", "k", "message", "Refund 5000.")
		pause := customer.Await(chat, "Waiting for review.")
		twice(run, chat, "key", "k", "message", "Refund 5000.")
		assert.Equal(t, http.StatusConflict, customer.Post(chat, "message", "Hm", "warned", "yes", "pause", run.ID).Status, "it was warned of another")
		twice(run, formTo(pause, "withdraw"))

		failing := llmtest.Step{Status: http.StatusUnauthorized, Error: "bad key"}
		s.Model.Script(failing, failing)
		run = s.Say("customer", "", "Hello")
		for range 2 {
			twice(run, "/runs/"+run.ID+"/retry", "retries", "0")
			assert.Equal(t, 1, s.Await(run.ID).Retries)
		}
		s.Model.Script(llmtest.Step{Text: "Thinking it over.", Wait: make(chan struct{})})
		twice(run, "/runs/"+run.ID+"/retry", "retries", "1")
		twice(run, "/runs/"+run.ID+"/cancel", "retries", "1")
		assert.Contains(t, customer.Get(pagetest.PageOfChat(run)).Text(), "is working", "that Stop was for the try before")
	})
}
