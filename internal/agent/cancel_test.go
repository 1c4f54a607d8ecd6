package agent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/conversation"
	"countersign/internal/llm/llmtest"
)

// hanging would refund, if it were ever let go on.
func hanging(release chan struct{}) llmtest.Step {
	return llmtest.Step{Text: "Refunding now.", Calls: []llmtest.Call{apptest.Refund("150")}, Wait: release}
}

func awaitRequests(t *testing.T, s *apptest.Stack, n int) {
	t.Helper()
	apptest.Eventually(t, "the model is asked", func() bool { return len(s.Model.Requests()) >= n })
}

func TestACancelledRunProposesNothingIsChargedAndCanBeRetried(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w, prices)
		other := s
		if w.Database.URL != "" {
			other = s.Replica()
		}
		s.Model.Script(hanging(make(chan struct{})))
		run := s.Send("customer", "", "Refund me.")
		awaitRequests(t, s, 1)

		customer := other.Client("customer").Waiting()
		stopped, err := customer.Cancel(t.Context(), run.ID)
		require.NoError(t, err)
		assert.Equal(t, []any{approval.RunFailed, approval.WhyCancelled}, []any{stopped.Status, stopped.Error})
		apptest.Eventually(t, "the request is given up and charged", func() bool { return s.Await(run.ID).Usage.Spent() > 0 })
		_, err = customer.Cancel(t.Context(), run.ID)
		assert.Equal(t, approval.Conflict, approval.CodeOf(err))

		done, err := customer.Retry(t.Context(), run.ID)
		require.NoError(t, err)
		assert.Equal(t, "Done.", done.Text)
		assert.Empty(t, done.Calls)
		assert.Len(t, s.Model.Requests(), 2)
	})
}

func TestAResponseFromBeforeACancellationIsDroppedAfterARetry(t *testing.T) {
	s := start(oneWorld(t))
	s.Model.Respond(func(llmtest.Request) llmtest.Step { return hanging(make(chan struct{})) })
	asked := s.Send("customer", "", "Refund me.")
	_, err := s.Conversations.Cancel(t.Context(), s.Actor("customer"), asked.ID)
	require.NoError(t, err)
	_, err = s.Conversations.Retry(t.Context(), s.Actor("customer"), asked.ID)
	require.NoError(t, err)

	calls := []approval.ModelCall{{Name: "issue_refund", Arguments: apptest.RefundOf("150")}}
	run, err := s.Conversations.RecordResponse(t.Context(), asked, conversation.Response{Message: approval.Message{Calls: calls}, Calls: calls})
	require.NoError(t, err)
	assert.Equal(t, []any{approval.RunRunning, 0}, []any{run.Status, run.Steps})
}

func TestARunCannotBeCancelledWhileItsToolRuns(t *testing.T) {
	s := start(oneWorld(t))
	release := s.Shop.Hold("issue_refund")
	s.Model.Script(calling(apptest.Refund("150")))
	run := s.Send("customer", "", "Refund me.")
	apptest.Eventually(t, "the tool runs", func() bool { return len(s.Shop.Ledger()) == 1 })
	_, err := s.Conversations.Cancel(t.Context(), s.Actor("customer"), run.ID)
	assert.Equal(t, approval.Conflict, approval.CodeOf(err))
	release()
	assert.Equal(t, "Done.", s.Await(run.ID).Text)
}
