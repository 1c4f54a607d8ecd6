package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

func correct(s *apptest.Stack, name, id string, to approval.Outcome, reason string) error {
	_, err := s.Engine.Correct(s.T.Context(), s.Actor(name), id, apptest.Found(to, reason))
	return err
}

func TestACorrectionChangesTheRecordAndSendsNothing(t *testing.T) {
	onBoth(t, refundsFinishLater, func(t *testing.T, s *apptest.Stack) {
		replying(s, "issue_refund", refundIs("succeeded"))
		run := s.Ask(apptest.Refund("1500"))
		id := run.Calls[0].ID
		verdictOf := func(amount string) approval.Call {
			c, err := s.Engine.Explain(t.Context(), trial("support", amount))
			require.NoError(t, err)
			return c.Call
		}
		assert.Equal(t, approval.VerdictReview, verdictOf("600").Verdict)

		require.NoError(t, correct(s, "manager", id, approval.Failed, "The bank sent it back."))
		c := s.Call(id)
		assert.Equal(t, []any{approval.Failed, apptest.Email("manager")}, []any{c.Outcome, c.CorrectedBy})
		assert.Contains(t, c.Result, "The bank sent it back.\nIt had been recorded as succeeded, with: "+refundIs("succeeded"))
		assert.Equal(t, []approval.EventType{approval.EventFinished, approval.EventCorrected}, s.History(id)[2:])
		assert.Equal(t, approval.VerdictAllow, verdictOf("600").Verdict, "the total follows")
		assert.Contains(t, verdictOf("1500").Reason, "until a person corrected that")
		s.Say("customer", run.ConversationID, "Well?")
		assert.Contains(t, string(lastRequest(s).Body), "The bank sent it back.")

		require.NoError(t, correct(s, "director", id, approval.Succeeded, "It arrived after all."))
		assert.Equal(t, approval.VerdictReview, verdictOf("600").Verdict)
		assert.NotContains(t, verdictOf("1500").Reason, "identical")
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

func TestCorrectionsThatAreRefused(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		id := s.Finished(s.Propose("manager", "issue_refund", apptest.RefundOf("5")).ID).ID
		refused(t, approval.Forbidden, correct(s, "manager", id, approval.Failed, "My own."))
		refused(t, approval.Forbidden, correct(s, "auditor", id, approval.Failed, "I see all."))
		refused(t, approval.NotFound, correct(s, "admin", id, approval.Failed, "I run this."))
		refused(t, approval.BadRequest, correct(s, "director", id, approval.Failed, " "))
		refused(t, approval.BadRequest, correct(s, "director", id, approval.Unknown, "Unsure."))
		refused(t, approval.Conflict, correct(s, "director", id, approval.Succeeded, "Already."))
		refused(t, approval.Conflict, correct(s, "director", refund(s, "5000").ID, approval.Succeeded, "It never ran."))
		_, err := s.Audit.Erase(t.Context(), apptest.Email("manager"))
		require.NoError(t, err)
		refused(t, approval.Conflict, correct(s, "director", id, approval.Failed, "Too late."))
		assert.Equal(t, approval.Succeeded, s.Call(id).Outcome)
	})
}
