package agent_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

const oneAtATime = "limits: {runs_per_requester: 1}"

func slow(release chan struct{}) llmtest.Step {
	return llmtest.Step{Text: "One moment.", Wait: release}
}

func TestOneRequestersBurstQueuesWhileOthersAreServed(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, "limits: {runs_per_requester: 3}")
		servers := []*apptest.Stack{s, s}
		if db.URL != "" {
			servers[1] = s.Replica()
		}
		var open, most atomic.Int32
		release := make(chan struct{})
		s.Model.Respond(func(req llmtest.Request) llmtest.Step {
			if req.Last().Text == "Burst." {
				if n := open.Add(1); n > 3 {
					most.Store(n)
				}
				defer open.Add(-1)
				<-release
			}
			return llmtest.Step{Text: "Done."}
		})
		runs := make([]approval.Run, 30)
		var sending sync.WaitGroup
		for i := range runs {
			sending.Go(func() { runs[i] = servers[i%2].Send("customer", "", "Burst.") })
		}
		sending.Wait()
		awaitRequests(t, s, 3)
		assert.Equal(t, "Done.", s.Say("customer2", "", "Hello.").Text)
		assert.Len(t, s.Model.Requests(), 4)

		close(release)
		for _, run := range runs {
			assert.Equal(t, "Done.", s.Await(run.ID).Text)
		}
		assert.Zero(t, most.Load(), "more than three were open")
		assert.Len(t, s.Model.Requests(), 31)
	})
}

func TestQueuedRunsStartInOrderAfterARestartUnlessCancelled(t *testing.T) {
	s := start(oneWorld(t), oneAtATime)
	s.Model.Script(slow(make(chan struct{})))
	var runs []approval.Run
	for i := range 4 {
		runs = append(runs, s.Send("customer", "", fmt.Sprint(i)))
	}
	assert.Equal(t, approval.RunQueued, runs[1].Status)
	awaitRequests(t, s, 1)
	_, err := s.Conversations.Cancel(t.Context(), s.Actor("customer"), runs[2].ID)
	require.NoError(t, err)

	s.Restart()
	s.Await(runs[3].ID)
	assert.Equal(t, []string{"0", "0", "1", "3"}, sent(s.Model, func(req llmtest.Request) string { return req.Last().Text }))
}

func TestAnApprovedCallDoesNotWaitForItsRequestersOtherChats(t *testing.T) {
	s := start(oneWorld(t), oneAtATime, support("on_new_message: keep"))
	first, second := s.Ask(apptest.Refund("5000")), s.Ask(apptest.Refund("6000"))
	s.Model.Script(slow(make(chan struct{})))
	s.Send("customer", "", "Hang.")
	awaitRequests(t, s, 3)
	s.Decide("manager", first.Calls[0].ID, apptest.Approve())
	assert.Equal(t, "Done.", s.Continuation(first.ID).Text)

	// Within its own conversation it keeps its place, until the message before it is cancelled.
	queued := s.Send("customer", second.ConversationID, "Any news?")
	s.Decide("manager", second.Calls[0].ID, apptest.Approve())
	_, err := s.Conversations.Cancel(t.Context(), s.Actor("customer"), queued.ID)
	require.NoError(t, err)
	assert.Equal(t, "Done.", s.Continuation(second.ID).Text)
	assert.Len(t, s.Shop.Ledger(), 2)
}

func TestAQueuedMessageDoesNotSpendABudgetThatRanOutMeanwhile(t *testing.T) {
	s := start(oneWorld(t), oneAtATime, prices, support("budget: {daily_per_requester: 0.01}"))
	release := make(chan struct{})
	s.Model.Script(slow(release))
	s.Send("customer", "", "First.")
	second, third := s.Send("customer", "", "Second."), s.Send("customer", "", "Third.")
	close(release)
	assert.Contains(t, s.Await(second.ID).Error, "used up your budget")
	assert.Equal(t, approval.RunFailed, s.Await(third.ID).Status)
	assert.Len(t, s.Model.Requests(), 1)
}
