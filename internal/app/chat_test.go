package app_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

// await returns the page once it has the words.
func (c *client) await(path, words string) (page reply) {
	c.t.Helper()
	apptest.Eventually(c.t, path+" says "+words, func() bool {
		page = c.get(path)
		return strings.Contains(page.Text(), words)
	})
	return page
}

func TestChatPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	customer := signedIn(t, s, "customer")

	t.Run("answers are safe Markdown", func(t *testing.T) {
		s.Model.Script(llmtest.Step{Text: "**Done** <script>alert(1)</script> ![pixel](https://img.example/p.png) [run](javascript:alert(1))\n\n<img src=x>"})
		page := customer.await(customer.post("/chat", "agent", "support", "message", "<i>Hello</i>").Location, "Done")
		assert.Contains(t, page.Body, "<strong>Done</strong> &lt;script&gt;")
		assert.Contains(t, page.Text(), "<i>Hello</i>")
		for _, live := range []string{"<script>", `<img src=x`, `<img src="https`, `href="javascript:`} {
			assert.NotContains(t, page.Body, live)
		}
	})

	t.Run("a form sent twice is one message", func(t *testing.T) {
		s.Model.Script(llmtest.Step{Text: "Once."})
		form := []string{"agent", "support", "key", "k", "message", "Hello"}
		first := customer.post("/chat", form...).Location
		assert.Equal(t, first, customer.post("/chat", form...).Location)
		customer.await(first, "Once.")
	})

	t.Run("a message that is too long comes back", func(t *testing.T) {
		long := strings.Repeat("x", approval.MaxMessage+1)
		page := customer.post("/chat", "agent", "support", "message", long)
		assert.Equal(t, http.StatusRequestEntityTooLarge, page.Status)
		assert.True(t, strings.Contains(page.Body, long))
	})

	t.Run("a model that fails can be asked again", func(t *testing.T) {
		s.Model.Script(llmtest.Step{Status: http.StatusUnauthorized, Error: "bad key"})
		chat := customer.post("/chat", "agent", "support", "message", "Hello").Location
		page := customer.await(chat, "Try again")
		assert.NotContains(t, page.Text(), "is working")
		s.Model.Script(llmtest.Step{Text: "Back again."})
		customer.follow(customer.post(regexp.MustCompile(`/runs/[^/]+/retry`).FindString(page.Body)))
		assert.NotContains(t, customer.await(chat, "Back again.").Text(), "Try again")
	})

	t.Run("the composer warns before a message withdraws a request", func(t *testing.T) {
		run := s.Ask(apptest.Refund("5000"))
		assert.Contains(t, customer.get(pageOfChat(run)).Text(), "Sending a message withdraws the request")
		unwarned := customer.post(pageOfChat(run), "message", "Any news?")
		assert.Equal(t, http.StatusConflict, unwarned.Status)
		assert.Contains(t, unwarned.Text(), "Any news?")
		assert.Equal(t, approval.Pending, s.Call(run.Calls[0].ID).Decision)

		s.Model.Script(llmtest.Step{Text: "Dropped."})
		customer.follow(customer.post(pageOfChat(run), "message", "Never mind", "warned", "yes"))
		assert.Contains(t, customer.await(pageOfChat(run), "Dropped.").Text(), "The request was withdrawn.")
	})

	t.Run("the requester confirms in the chat, which is theirs alone", func(t *testing.T) {
		run := s.Ask(llmtest.Call{Name: "close_account"})
		assert.Equal(t, http.StatusNotFound, signedIn(t, s, "director").get(pageOfChat(run)).Status)
		assert.Contains(t, customer.get(pageOfChat(run)).Text(), "Waiting for your confirmation. This closes your account.")
		s.Model.Script(llmtest.Step{Text: "Closed."})
		assert.Equal(t, pageOfChat(run), customer.post(pageOfCall(run.Calls[0])+"/decision?from=chat", "action", "approve").Location)
		assert.Contains(t, customer.await(pageOfChat(run), "Closed.").Text(), "Confirmed. It succeeded.")
	})
}

func TestChatGoesOnWhileACallWaits(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `agents: {support: {on_new_message: keep}}`)
	run, customer := s.Ask(apptest.Refund("5000")), signedIn(t, s, "customer")
	s.Model.Script(llmtest.Step{Text: "Not yet."})
	customer.follow(customer.post(pageOfChat(run), "message", "Any news?"))
	page := customer.await(pageOfChat(run), "Not yet.").Text()
	assert.Regexp(t, `Waiting for review\. Refunds over 2000 need review\. Expires .* Withdraw`, page)
	assert.NotContains(t, page, "Sending a message withdraws")

	after := customer.follow(customer.post(pageOfCall(run.Calls[0]) + "/withdraw?from=chat"))
	assert.Contains(t, after.Text(), "The request was withdrawn.")
	assert.Empty(t, rowsIn(signedIn(t, s, "manager").get("/inbox").Body))
}
