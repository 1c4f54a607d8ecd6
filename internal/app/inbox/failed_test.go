package inbox_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/audit/sheet"
	"countersign/internal/engine"
)

func TestFailedListsEveryFailureAndCountsTheRecent(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		refuse := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusConflict) }
		s.Shop.Handle("issue_refund", refuse)
		s.Shop.Handle("close_account", refuse)
		approved := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		allowed := s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("20")).ID)
		confirmed := s.Finished(s.Decide("customer", s.Propose("customer", "close_account", `{}`).ID, apptest.Approve()).ID)
		s.Finished(s.Decide("manager", approved.ID, apptest.Approve()).ID)
		s.Decide("manager", s.Propose("customer", "issue_refund", apptest.RefundOf("6000")).ID, apptest.Reject(""))
		raw := db.Raw(t)
		_, err := raw.Exec(`UPDATE calls SET finished_at = $1 WHERE id = $2`, time.Now().AddDate(0, 0, -8).UnixMicro(), allowed.ID)
		require.NoError(t, err)
		require.NoError(t, raw.Close())

		page := pagetest.SignedIn(t, s, "director").Get("/inbox?view=failed")
		assert.Equal(t, []string{approved.ID, confirmed.ID, allowed.ID}, pagetest.RowsIn(page.Body))
		assert.Contains(t, page.Text(), "Failed 2 ")
		assert.Equal(t, []string{approved.ID, allowed.ID}, pagetest.RowsIn(pagetest.SignedIn(t, s, "manager").Get("/inbox?view=failed").Body))
	})
}

func TestAnAllowedCallThatIsAcceptedAndThenFailsIsListed(t *testing.T) {
	s, end := paymentsStack(t)
	call := s.Answered(s.Propose("customer", "refund_charge", `{"charge":"eur-1","amount":700}`).ID)
	require.Equal(t, []any{approval.Allowed, approval.Accepted}, []any{call.Decision, call.Outcome})
	end(call.ID, "failed")
	assert.Equal(t, []string{call.ID}, pagetest.RowsIn(pagetest.SignedIn(t, s, "manager").Await("/inbox?view=failed", "Failed 1").Body))
}

func TestAFindingsNoteIsForStaffAndTheToolsErrorStays(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "ledger timed out", http.StatusBadGateway) })
	call := s.Answered(s.Propose("customer", "issue_refund", apptest.RefundOf("20")).ID)
	path, manager := pagetest.PageOfCall(call), pagetest.SignedIn(t, s, "manager")
	manager.Follow(manager.Post(path+"/settle", "outcome", "failed", "reason", "No record", "note", "Secret one"))
	manager.Follow(manager.Post(path+"/correct", "outcome", "succeeded", "reason", "On the statement", "note", "Secret two"))
	stored := s.Call(call.ID)
	assert.Equal(t, call.Result, stored.ToolResult())
	asJSON := func(name string) string {
		c, err := s.Inbox.Call(t.Context(), s.Actor(name), call.ID)
		require.NoError(t, err)
		text, err := json.Marshal(c)
		require.NoError(t, err)
		return string(text)
	}

	for _, text := range []string{asJSON("customer"), engine.ResultOf(s.Policy.Snapshot(), stored).Text} {
		assert.Regexp(t, `(?s)On the statement.*ledger timed out`, text)
		assert.NotContains(t, text, "Secret")
	}
	own := pagetest.SignedIn(t, s, "customer").Get(path).Text()
	assert.Contains(t, own, "On the statement")
	assert.NotContains(t, own, "Secret")
	for _, text := range []string{asJSON("manager"), manager.Get(path).Text(), pagetest.SignedIn(t, s, "auditor").Get("/audit/calls/" + call.ID).Text()} {
		for _, words := range []string{"ledger timed out", "No record", "Secret one", "On the statement", "Secret two"} {
			assert.Contains(t, text, words)
		}
	}
	assert.Subset(t, sheet.CallRow(stored), []string{"No record; On the statement", "Secret one; Secret two"})
}
