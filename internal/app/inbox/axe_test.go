package inbox_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

// TestInboxAndChatAreAccessible runs axe-core on each kind of page, filled with each kind of content.
func TestInboxAndChatAreAccessible(t *testing.T) {
	s := financeStack(t)
	s.Model.Script(
		llmtest.Step{Text: "Let me look.", Calls: []llmtest.Call{{Name: "lookup_order", Arguments: `{"order":"A1"}`}, apptest.Refund("5000")}},
		llmtest.Step{Text: "## Done\n\nSee [our terms](https://shop.example.com) and `A1`.\n\n| Item | Sum |\n|---|--:|\n| Desk | 1800 |"},
		llmtest.Step{Calls: []llmtest.Call{{Name: "close_account"}, apptest.Refund("15000")}},
	)
	run := s.Say("customer", "", "The desk arrived broken. Please refund 5000 on order A1.")
	edit := apptest.Edit(apptest.RefundOf("1800"))
	edit.Reason, edit.Note = "Only the top was damaged.", "Second claim this year."
	edited := s.Decide("manager2", run.Calls[1].ID, edit)
	s.Continuation(run.ID)
	held := s.Say("customer", run.ConversationID, "Refund the rest and close my account.").Calls[1]
	s.Decide("manager2", held.ID, apptest.Approve())
	email, _, err := s.Engine.Propose(t.Context(), s.Actor("app"), engine.Proposal{
		Agent: "billing", Tool: "send_email", OnBehalfOf: "user-17", Context: "The invoice is overdue.", Metadata: map[string]string{"ticket": "881"},
		Arguments: `{"to":"a@example.com","body":"Dear customer,\n\nPlease pay\u200b soon.","urgent":true,"copies":[{"to":"b@example.com"}]}`,
	})
	require.NoError(t, err)
	total := s.Propose("customer2", "issue_refund", apptest.RefundOf("450"))
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	unknown := s.Finished(s.Propose("customer2", "issue_refund", `{"order":"B2","amount":30}`).ID)
	require.Equal(t, approval.Unknown, unknown.Outcome)
	s.Model.Script(llmtest.Step{Status: http.StatusUnauthorized})
	failed := s.Say("customer", "", "Hello")
	require.Equal(t, approval.RunFailed, failed.Status)
	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "send_wire", "The bank is down"))

	tab := pagetest.WindowOf(t, s, "manager", "/inbox")
	check := func() {
		t.Helper()
		tab.Viewport(375, 800)
		tab.FitsWidth()
		tab.Viewport(1280, 800)
		tab.Axe()
	}
	visit := func(paths ...string) {
		t.Helper()
		for _, path := range paths {
			tab.Open(path)
			check()
		}
	}
	onPhone := func(path string) {
		t.Helper()
		tab.Viewport(375, 800)
		tab.Open(path)
		tab.Axe()
	}
	assert.Regexp(t, `(?s)Asked (just now|\d+ min ago).*10000\. · Rule: very-large.*Expires in 24 hr · `, tab.Text(".call"), "words are apart")
	tab.Click(".pick input")
	check()
	tab.Click(".pick input")
	tab.Press("?")
	check()
	onPhone("/inbox")
	onPhone(pagetest.PageOfCall(total))
	visit(pagetest.PageOfCall(total), pagetest.PageOfCall(email)+"?agent=billing", pagetest.PageOfCall(edited)+"?view=decided&last="+edited.ID, "/inbox?view=failed",
		"/inbox?view=unknown", "/stops", "/calls/missing", "/admin", pagetest.PageOfCall(email)+"/edit")
	tab.Type(`[name="arg.copies"]`, "[")
	tab.Click("#preview")
	tab.WaitText("not valid JSON")
	check()
	tab.Type(`[name="arg.copies"]`, "[]")
	tab.Click("#preview")
	tab.Wait(`document.querySelector("#approve:enabled")`)
	check()

	tab = pagetest.VisitAs(t, s, tab.Another(), "customer", "/")
	visit("/chat", pagetest.PageOfChat(run), pagetest.PageOfChat(failed), pagetest.PageOfCall(held))
	onPhone(pagetest.PageOfChat(run))
	onPhone("/chat?list")
	tab = tab.Another()
	visit("/missing")
}
