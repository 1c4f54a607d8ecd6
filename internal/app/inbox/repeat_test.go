package inbox_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

// These forms carry no mark that a server could know them by, as when a repeat reaches another replica.
func TestARepeatIsAnsweredCalmly(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Shop.Handle("issue_refund", apptest.Drop)
	calls := numberedRefunds(s, 7)
	manager := pagetest.SignedIn(t, s, "manager")
	twice := func(call approval.Call, path, did string, fields ...string) {
		t.Helper()
		manager.Follow(manager.Post(pagetest.PageOfCall(call)+path, fields...))
		s.Answered(call.ID)
		again := manager.Post(pagetest.PageOfCall(call)+path, fields...)
		assert.Contains(t, again.Text(), "You have already "+did+". Nothing was done twice.")
		assert.NotContains(t, again.Body, `class="notice bad" role="alert"`, did)
	}
	twice(calls[0], "/decision", "approved it", "action", "approve")
	twice(calls[0], "/settle", "settled it as failed", "outcome", "failed", "reason", "No record")
	twice(calls[0], "/correct", "corrected it to succeeded", "outcome", "succeeded", "reason", "Found it")
	assert.Len(t, s.Call(calls[0].ID).Findings, 2)
	twice(calls[1], "/decision", "rejected it", "action", "reject")
	previewed := manager.Post(pagetest.PageOfCall(calls[2])+"/edit", "arg.amount", "3000").Hidden("previewed")
	twice(calls[2], "/edit", "made this change", "arg.amount", "3000", "step", "approve", "previewed", previewed)
	assert.Len(t, s.Shop.Ledger(), 2)
	assert.Contains(t, manager.Post(pagetest.PageOfCall(calls[1])+"/decision", "action", "approve").Text(), "already rejected by manager@example.com")

	several := func(picked ...approval.Call) string {
		var fields []string
		for _, c := range picked {
			fields = append(fields, "call", c.ID+" 1")
		}
		return manager.Follow(manager.Post("/inbox/reject", fields...)).Text()
	}
	several(calls[4:6]...)
	assert.Contains(t, several(calls[4:7]...), "Rejected 3 requests. You had rejected 2 before")

	for range 2 {
		assert.Contains(t, manager.Follow(manager.Post("/stops", "target", "tool:issue_refund", "reason", "Down")).Text(), "is stopped")
	}
	first := manager.Get("/stops").Hidden("placed")
	for range 2 {
		assert.Contains(t, manager.Follow(manager.Post("/stops/lift", "target", "tool:issue_refund", "placed", first)).Text(), "can run again")
	}
	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund", "Fraud check"))
	stale := manager.Follow(manager.Post("/stops/lift", "target", "tool:issue_refund", "placed", first)).Text()
	assert.Contains(t, stale, "has been stopped again since, by director@example.com")
	assert.Contains(t, stale, "“Issue refund” is stopped.")
}

func TestAnOvertakenEditKeepsOnlyWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `rules: [{name: two, tools: [send_email], then: review, approvals: 2}]`)
	call, manager := s.Propose("customer", "send_email", `{"to":"a@example.com","body":"Hello"}`), pagetest.SignedIn(t, s, "manager")
	path := pagetest.PageOfCall(call) + "/edit"
	form := manager.Get(path)
	typed := []string{
		"revision", "1", "arg.to", "a@example.com", "arg.body", "Good morning", "note", "For staff",
		"origin.arg.to", form.Hidden("origin.arg.to"), "origin.arg.body", form.Hidden("origin.arg.body"),
	}
	s.Decide("manager2", call.ID, apptest.Edit(`{"to":"b@example.com","body":"Hello"}`))
	again := manager.Post(path, typed...)
	assert.Equal(t, http.StatusConflict, again.Status)
	assert.Equal(t, "2", again.Hidden("revision"))
	assert.Contains(t, again.Body, `value="b@example.com"`, "the colleague's change")
	assert.Contains(t, again.Body, "Good morning")

	rejection := apptest.Reject("")
	rejection.Revision = 2
	s.Decide("director", call.ID, rejection)
	again = manager.Post(path, typed...)
	for _, text := range []string{"can no longer be edited", "Good morning", "For staff"} {
		assert.Contains(t, again.Body, text)
	}
}

func TestTheLastDecisionIsTheReadersOwn(t *testing.T) {
	t.Parallel()
	s := financeStack(t)
	calls, manager := proposeRefunds(s, "15000", "16000", "5000"), pagetest.SignedIn(t, s, "manager")
	last := func(c approval.Call) string { return manager.Get("/inbox?last=" + c.ID).Text() }
	for _, c := range calls {
		s.Decide("manager", c.ID, apptest.Approve())
	}
	s.Decide("manager2", calls[0].ID, apptest.Edit(apptest.RefundOf("19000")))
	assert.Contains(t, last(calls[0]), "Your last decision Issue refund 15,000.00 EUR You approved it. Then manager2@example.com changed it.")
	s.Decide("manager2", calls[1].ID, apptest.Reject(""))
	assert.Contains(t, last(calls[1]), "16,000.00 EUR You approved it. Then manager2@example.com rejected it.")
	_, err := s.Engine.Correct(t.Context(), s.Actor("manager2"), s.Finished(calls[2].ID).ID, apptest.Found(approval.Failed, "Sent back"))
	require.NoError(t, err)
	assert.Contains(t, last(calls[2]), "Your last decision Issue refund 5,000.00 EUR Approved Failed")
}
