package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/app/api"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

func TestWaitAcrossReplicas(t *testing.T) {
	t.Parallel()
	one := door{apptest.New(t, dbtest.Postgres(t))}
	two := door{one.Replica()}
	ctx, agent := t.Context(), one.as("customer").Waiting()

	answer := later(func() (approval.Call, error) { return agent.Propose(ctx, wire("5000")) })
	ok(two.as("director").Decide(ctx, two.pending().ID, apptest.Approve()))(t)
	assert.True(t, ok(answer())(t).Ready())

	one.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
	run := ok(agent.Send(ctx, apptest.NewRun{Agent: "support", Message: "Refund A1."}))(t)
	release := one.Shop.Hold("issue_refund")
	next := ok(two.as("manager").Resume(ctx, run.ID, approveAll()))(t)
	var answers []func() (approval.Run, error)
	for _, client := range []apptest.Client{agent, two.as("customer").Waiting()} { // only one of them does the work
		answers = append(answers, later(func() (approval.Run, error) { return client.Run(ctx, next.ID) }))
	}
	apptest.Eventually(t, "the tool is at work", func() bool { return len(one.Shop.Ledger()) == 1 })
	release()
	for _, answer := range answers {
		assert.Equal(t, approval.RunCompleted, ok(answer())(t).Status)
	}
}

func TestShutdownAnswersThoseWhoWait(t *testing.T) {
	d := newDoor(t)
	agent := d.as("customer").Waiting()
	d.Model.Script(llmtest.Step{Text: "Never finished.", Wait: make(chan struct{})})
	call := later(func() (approval.Call, error) { return agent.Propose(t.Context(), refund("5000")) })
	run := later(func() (approval.Run, error) {
		return agent.Send(t.Context(), apptest.NewRun{Agent: "support", Message: "Hello."})
	})
	d.pending()
	apptest.Eventually(t, "the model is asked", func() bool { return len(d.Model.Requests()) == 1 })

	require.NoError(t, d.Stop())
	assert.Equal(t, approval.Pending, ok(call())(t).Decision)
	assert.Equal(t, approval.RunRunning, ok(run())(t).Status)
}

func TestUserDisabledDuringAWaitLearnsNothingMore(t *testing.T) {
	d := newDoor(t)
	agent := d.as("customer").Waiting()
	answer := later(func() (approval.Call, error) { return agent.Propose(t.Context(), refund("5000")) })
	held := d.pending()
	require.NoError(t, d.Accounts.SetDisabled(t.Context(), account.CommandLine(), apptest.Email("customer"), true))
	time.Sleep(api.LongWait)
	d.Decide("manager", held.ID, apptest.Reject("No."))
	no(answer())(t, approval.Unauthenticated)
}
