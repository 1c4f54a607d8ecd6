package chat_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func commentsOn(s *apptest.Stack, c approval.Call) (texts []string) {
	for _, comment := range s.Call(c.ID).Comments {
		texts = append(texts, comment.Text)
	}
	return texts
}

func TestAQuestionIsAnsweredOnItsCard(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	run := s.Ask(apptest.Refund("5000"))
	call := run.Calls[0]
	field := "#answer-" + call.ID
	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	typed := func(selector string) string {
		return browser.Eval[string](tab, `document.querySelector("`+selector+`").value`)
	}
	s.Comment("manager", call.ID, "Was the <b>box</b> **damaged** too?")
	tab.Wait(`document.getElementById("chat-list").innerText.includes("Question")`)
	pagetest.Inspect(tab, "chat-question", "Was the <b>box</b> **damaged** too?")
	assert.Contains(t, tab.Text(".status-card"), "A person, not the AI")
	assert.NotRegexp(t, staffWords, tab.Text("main"))

	// By habit, it is typed where messages go.
	tab.Latency(200 * time.Millisecond)
	tab.Type("#message", "Yes, crushed.")
	tab.Click("#composer button")
	pagetest.Inspect(tab, "chat-question-habit", "Not sent, since a person is waiting for your answer.")
	tab.Click("#composer .to-question")
	assert.Empty(t, typed("#message"))
	s.Comment("director", call.ID, "And the lid?")
	tab.WaitText("And the lid?")
	assert.Equal(t, "Yes, crushed.", typed(field))
	assert.Equal(t, field, "#"+browser.Eval[string](tab, `document.activeElement.id`))
	tab.Reload()
	tab.Leave(func() { tab.DoubleClick(".own-thread button") })
	tab.WaitText("Add to your answer")
	assert.Empty(t, typed(field))
	assert.Equal(t, []string{"Was the <b>box</b> **damaged** too?", "And the lid?", "Yes, crushed."}, commentsOn(s, call))
	assert.Equal(t, approval.Pending, s.Call(call.ID).Decision)

	// The request's page has the same thread, and the same draft.
	tab.Type(field, "The lid is")
	tab.Open(pagetest.PageOfCall(call))
	s.Comment("manager", call.ID, "Have you a photo?")
	pagetest.Inspect(tab, "request-question", "Have you a photo?")
	s.Decide("manager", call.ID, apptest.Approve())
	pagetest.Inspect(tab, "request-unsent", "Your answer was not sent")
	assert.Equal(t, "The lid is", typed(field))

	pagetest.VisitAs(t, s, tab.Another(), "customer", pagetest.PageOfChat(run)).Wait(`
		document.querySelector(".own-thread").innerText.includes("Yes, crushed.") && !document.querySelector(".own-thread form").checkVisibility()`)
}

func TestAnAnswerWithoutJavaScript(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	call, customer := s.Propose("customer", "issue_refund", apptest.RefundOf("5000")), pagetest.SignedIn(t, s, "customer")
	own := pagetest.PageOfCall(call)
	answer := func(questions, text string) pagetest.Reply {
		return customer.Post(own+"/answer", "questions", questions, "text", text)
	}
	assert.NotContains(t, customer.Get(own).Text(), "Send answer")
	s.Comment("manager", call.ID, "Is it broken?")
	first := customer.Get(own).Hidden("questions")
	for range 2 {
		assert.Equal(t, own, answer(first, " Yes\r\n").Location)
	}
	s.Comment("manager", call.ID, "Really?")
	second := customer.Follow(answer(first, " Yes\r\n")).Hidden("questions")
	answer(second, " Yes\r\n")

	assert.Contains(t, answer(second, " ").Text(), "Write something first.")
	long := strings.Repeat("x", approval.MaxReason+1)
	assert.Regexp(t, "longer than the limit.*"+"x{900}", answer(second, long).Text())

	s.Decide("manager", call.ID, apptest.Reject("No."))
	late := answer(second, "I found <the> receipt")
	assert.Equal(t, http.StatusConflict, late.Status)
	assert.Regexp(t, "Your answer was not sent. This request was already decided.*Rejected.*Is it broken.*I found <the> receipt", late.Text())
	assert.NotContains(t, late.Text(), "Send answer")
	assert.Equal(t, own, answer(second, " Yes\r\n").Location, "that one did arrive")
	assert.Equal(t, []string{"Is it broken?", "Yes", "Really?", "Yes"}, commentsOn(s, call))
}

func TestAMessageWithdrawsAnAskedRequestOnlyAtTheSecondTry(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	run, customer := s.Ask(apptest.Refund("5000")), pagetest.SignedIn(t, s, "customer")
	send := func(asked string) pagetest.Reply {
		return customer.Post(pagetest.PageOfChat(run), "message", "Forget it", "warned", "yes", "pause", run.ID, "asked", asked)
	}
	asked := ""
	for _, question := range []string{"Why?", "And when?"} {
		s.Comment("manager", run.Calls[0].ID, question)
		refused := send(asked)
		require.Equal(t, http.StatusConflict, refused.Status)
		assert.Regexp(t, "It also withdraws “Issue refund.*a person is waiting for your answer.*Forget it", refused.Text())
		asked = refused.Hidden("asked")
	}
	customer.Follow(send(asked))
	assert.Equal(t, approval.Withdrawn, s.Call(run.Calls[0].ID).Decision)
}

func TestTheListMarksAQuestionUntilItIsAnswered(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		run, customer := s.Ask(apptest.Refund("5000"), apptest.Refund("6000")), pagetest.SignedIn(t, s, "customer")
		for _, c := range run.Calls {
			s.Comment("manager", c.ID, "Why?")
		}
		customer.Get(pagetest.PageOfChat(run))
		later := s.Say("customer", "", "Hello")
		list := customer.Get("/chat").Body
		assert.Equal(t, 1, strings.Count(list, ">Question<"))
		assert.Equal(t, 1, strings.Count(list, `id="chat-`+run.ConversationID))
		assert.Less(t, strings.Index(list, run.ConversationID), strings.Index(list, later.ConversationID))

		s.Comment("customer", run.Calls[0].ID, "It broke.")
		stream := customer.Events("/chat/events")
		stream.Until(">Question<")
		s.Comment("customer", run.Calls[1].ID, "So did that.")
		assert.NotContains(t, stream.Until(`id="chat-`+run.ConversationID), ">Question<")
	})
}

func TestTheModelIsNeverSentAComment(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), keepWaiting)
	customer := pagetest.SignedIn(t, s, "customer")
	for name, end := range map[string]func(approval.Call){
		"approved":  func(c approval.Call) { s.Decide("manager", c.ID, apptest.Approve()); s.Continuation(c.RunID) },
		"rejected":  func(c approval.Call) { s.Decide("manager", c.ID, apptest.Reject("No.")); s.Continuation(c.RunID) },
		"withdrawn": func(c approval.Call) { customer.Follow(customer.Post(pagetest.PageOfCall(c) + "/withdraw")) },
	} {
		run := s.Ask(apptest.Refund("5000"))
		call, chat := run.Calls[0], pagetest.PageOfChat(run)
		s.Comment("manager", call.ID, "Between us: why?")
		page := customer.Get(chat)
		assert.Contains(t, page.Text(), "goes to the AI, and does not answer it.")
		assert.Empty(t, page.Hidden("warned"), "this agent's messages withdraw nothing")
		sent := customer.Post(pagetest.PageOfCall(call)+"/answer?from=chat", "text", "Between us: it broke.")
		assert.Equal(t, chat+"#thread-"+call.ID, sent.Location)
		s.Say("customer", run.ConversationID, "Any news?")
		end(call)
		s.Say("customer", run.ConversationID, "Thanks.")
		assert.Contains(t, customer.Get(chat).Text(), "Between us: it broke.", name)
	}
	asked, err := json.Marshal(s.Model.Requests())
	require.NoError(t, err)
	assert.Contains(t, string(asked), "Any news?")
	assert.NotContains(t, string(asked), "Between us")
}
