package chat_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

func TestChatPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	customer := pagetest.SignedIn(t, s, "customer")

	t.Run("answers are safe Markdown", func(t *testing.T) {
		s.Model.Script(llmtest.Step{Text: "**Done** <script>alert(1)</script> ![pixel](https://img.example/p.png) [run](javascript:alert(1))\n\n<img src=x>"})
		page := customer.Await(customer.Post("/chat", "agent", "support", "message", "<i>Hello</i>").Location, "Done <script>") // and not only the start of its draft
		assert.Contains(t, page.Body, "<strong>Done</strong> &lt;script&gt;")
		assert.Contains(t, page.Text(), "<i>Hello</i>")
		for _, live := range []string{"<script>", `<img src=x`, `<img src="https`, `href="javascript:`} {
			assert.NotContains(t, page.Body, live)
		}
	})

	t.Run("a form sent twice is one message", func(t *testing.T) {
		s.Model.Script(llmtest.Step{Text: "Once."})
		form := []string{"agent", "support", "key", "k", "message", "Hello"}
		first := customer.Post("/chat", form...).Location
		assert.Equal(t, first, customer.Post("/chat", form...).Location)
		customer.Await(first, "Once.")
	})

	t.Run("a message that is too long comes back", func(t *testing.T) {
		long := strings.Repeat("x", approval.MaxMessage+1)
		page := customer.Post("/chat", "agent", "support", "message", long)
		assert.Equal(t, http.StatusRequestEntityTooLarge, page.Status)
		assert.True(t, strings.Contains(page.Body, long))
	})

	t.Run("a model that fails can be asked again", func(t *testing.T) {
		s.Model.Script(llmtest.Step{Status: http.StatusUnauthorized, Error: "bad key"})
		chat := customer.Post("/chat", "agent", "support", "message", "Hello").Location
		page := customer.Await(chat, "Try again")
		assert.NotContains(t, page.Text(), "is working")
		s.Model.Script(llmtest.Step{Text: "Back again."})
		customer.Follow(customer.Post(regexp.MustCompile(`/runs/[^/]+/retry`).FindString(page.Body)))
		assert.NotContains(t, customer.Await(chat, "Back again.").Text(), "Try again")
	})

	t.Run("the composer warns before a message withdraws a request", func(t *testing.T) {
		run := s.Ask(apptest.Refund("5000"))
		assert.Contains(t, customer.Get(pagetest.PageOfChat(run)).Text(), "Sending a message withdraws the request")
		unwarned := customer.Post(pagetest.PageOfChat(run), "message", "Any news?")
		assert.Equal(t, http.StatusConflict, unwarned.Status)
		assert.Contains(t, unwarned.Text(), "Any news?")
		assert.Equal(t, approval.Pending, s.Call(run.Calls[0].ID).Decision)

		s.Model.Script(llmtest.Step{Text: "Dropped."})
		customer.Follow(customer.Post(pagetest.PageOfChat(run), "message", "Never mind", "warned", "yes"))
		assert.Contains(t, customer.Await(pagetest.PageOfChat(run), "Dropped.").Text(), "The request was withdrawn.")
	})

	t.Run("the requester confirms in the chat, which is theirs alone", func(t *testing.T) {
		run := s.Ask(llmtest.Call{Name: "close_account"})
		assert.Equal(t, http.StatusNotFound, pagetest.SignedIn(t, s, "director").Get(pagetest.PageOfChat(run)).Status)
		assert.Contains(t, customer.Get(pagetest.PageOfChat(run)).Text(), "Waiting for your confirmation. This closes your account.")
		s.Model.Script(llmtest.Step{Text: "Closed."})
		assert.Equal(t, pagetest.PageOfChat(run), customer.Post(pagetest.PageOfCall(run.Calls[0])+"/decision?from=chat", "action", "approve").Location)
		assert.Contains(t, customer.Await(pagetest.PageOfChat(run), "Closed.").Text(), "Confirmed. It succeeded.")
	})
}

func TestChatGoesOnWhileACallWaits(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `agents: {support: {on_new_message: keep}}`)
	run, customer := s.Ask(apptest.Refund("5000")), pagetest.SignedIn(t, s, "customer")
	s.Model.Script(llmtest.Step{Text: "Not yet."})
	customer.Follow(customer.Post(pagetest.PageOfChat(run), "message", "Any news?"))
	page := customer.Await(pagetest.PageOfChat(run), "Not yet.").Text()
	assert.Regexp(t, `Waiting for review\. Refunds over 2000 need review\. Expires .* Withdraw`, page)
	assert.NotContains(t, page, "Sending a message withdraws")

	after := customer.Follow(customer.Post(pagetest.PageOfCall(run.Calls[0]) + "/withdraw?from=chat"))
	assert.Contains(t, after.Text(), "The request was withdrawn.")
	assert.Empty(t, pagetest.RowsIn(pagetest.SignedIn(t, s, "manager").Get("/inbox").Body))
}

func TestACardQuotesNoJSONOfAFailure(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), apptest.Payments)
	end := s.ServePayments()
	run := s.Ask(llmtest.Call{Name: "refund_charge", Arguments: `{"charge":"eur-1","amount":500}`})
	end(run.Calls[0].ID, "failed")
	page := pagetest.SignedIn(t, s, "customer").Get(pagetest.PageOfChat(run)).Text()
	assert.Contains(t, page, "It failed.")
	assert.NotContains(t, page, `"status"`)
}
