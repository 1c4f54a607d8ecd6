package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/llm/llmtest"
)

func TestExpiry(t *testing.T) {
	for name, down := range map[string]bool{"while serving": false, "while the server is down": true} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, "approvals: {ttl: 1s}", func(t *testing.T, s *apptest.Stack) {
				s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}}, llmtest.Step{Text: "Nobody answered."})
				run := s.Say("customer", "", "Refund me.")
				if down {
					require.NoError(t, s.Stop())
					apptest.Eventually(t, "the deadline has passed", func() bool { return time.Now().After(run.ExpiresAt) })
					s.Restart()
				}
				assert.Equal(t, "Nobody answered.", s.Continuation(run.ID).Text)
				assert.Equal(t, approval.RunExpired, s.Await(run.ID).Status)
				assert.Contains(t, lastRequest(s).Results()[0], "Nobody decided in time")
				refused(t, approval.TooLate, decide(s, "manager", run.Calls[0].ID, apptest.Approve()))
				refused(t, approval.TooLate, resume(s, "manager", run.ID, decisions{"*": apptest.Approve()}))
				assert.Equal(t, []approval.EventType{approval.EventProposed, approval.EventExpired}, s.History(run.Calls[0].ID))
				assert.Empty(t, s.Shop.Ledger())
			})
		})
	}
}

func TestDeadlineHoldsBeforeItsJobAndCoversTheStep(t *testing.T) {
	const overlay = `rules: [{name: quick, tools: [send_email], then: review, ttl: 1h}]`
	onBoth(t, overlay, func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"), llmtest.Call{Name: "send_email"})
		refund, email := run.Calls[0], run.Calls[1]
		assert.Equal(t, refund.RequestedAt.Add(time.Hour), refund.ExpiresAt)
		s.Decide("manager", refund.ID, apptest.Approve())

		s.Advance(time.Hour)
		refused(t, approval.TooLate, decide(s, "manager", email.ID, apptest.Approve()))
		require.NoError(t, s.Engine.Expire(t.Context(), email.ID))
		calls := s.Continuation(run.ID).Calls
		assert.Equal(t, []approval.Decision{approval.Approved, approval.Expired}, []approval.Decision{calls[0].Decision, calls[1].Decision})
		assert.Equal(t, approval.NotRun, calls[0].Outcome)
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestDeadlineIsFixedAtProposal(t *testing.T) {
	onBoth(t, "approvals: {ttl: 2h}", func(t *testing.T, s *apptest.Stack) {
		early := s.Ask(apptest.Refund("5000")).Calls[0]
		s.Restart("approvals: {ttl: never}")
		endless := s.Ask(apptest.Refund("6000")).Calls[0]
		assert.Zero(t, endless.ExpiresAt)
		assert.Equal(t, early.RequestedAt.Add(2*time.Hour), s.Call(early.ID).ExpiresAt)

		s.Restart("approvals: {ttl: 1m}")
		s.Advance(1000 * time.Hour)
		require.NoError(t, s.Engine.Expire(t.Context(), endless.ID))
		refused(t, approval.TooLate, decide(s, "manager", early.ID, apptest.Approve()))
		s.Decide("manager", endless.ID, apptest.Approve())
		s.Finished(endless.ID)
		assert.Equal(t, []string{apptest.RefundOf("6000")}, s.Shop.Bodies())
	})
}

func TestACallThatExpiredSinceTheBackupWaitsForItsWarningToBeRead(t *testing.T) {
	onBoth(t, "approvals: {ttl: 2h}", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		id := run.Calls[0].ID
		s.Advance(72 * time.Hour)
		_, err := s.Restored(t.Context())
		require.NoError(t, err)
		require.NoError(t, s.Engine.Expire(t.Context(), id))
		require.Equal(t, approval.Pending, s.Call(id).Decision)
		assert.WithinDuration(t, s.DB.Now().Add(2*time.Hour), s.Await(run.ID).ExpiresAt, time.Minute)

		s.Advance(2 * time.Hour)
		require.NoError(t, s.Engine.Expire(t.Context(), id))
		assert.Contains(t, s.Call(id).Result, approval.RestoreWarning)
	})
}
