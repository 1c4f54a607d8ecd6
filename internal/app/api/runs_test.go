package api_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

func TestRunIsPausedEditedAndResumed(t *testing.T) {
	d := newDoor(t)
	customer, manager := d.as("customer", approval.ScopeUse), d.as("manager", approval.ScopeDecide).Waiting()
	d.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}}, llmtest.Step{Text: "You get 1800."})

	reply := do(t, customer, "POST /runs?wait=60", `{"agent":"support","message":"Refund A1."}`)
	run := bodyOf[approval.Run](t, http.StatusCreated, reply)
	assert.Equal(t, "/api/v1/runs/"+run.ID, reply.Header.Get("Location"))
	require.Equal(t, approval.RunPaused, run.Status)
	held := bodyOf[struct {
		Pending []approval.Call `json:"pending_approvals"`
	}](t, http.StatusCreated, reply).Pending
	require.Len(t, held, 1)
	assert.Equal(t, "Refunds over 2000 need review.", held[0].Reason)
	assert.Empty(t, d.Shop.Ledger())

	edit := map[string]engine.NewReview{held[0].ID: apptest.Edit(apptest.RefundOf("1800.10"))}
	next := ok(manager.Resume(t.Context(), run.ID, edit))(t)
	assert.Equal(t, approval.RunCompleted, next.Status)
	assert.Equal(t, run.ID, next.ResumedFrom)
	assert.Equal(t, "You get 1800.", next.Text)
	assert.Equal(t, []string{apptest.RefundOf("1800.10")}, d.Shop.Bodies())
	assert.Equal(t, next.ID, ok(customer.Run(t.Context(), run.ID))(t).ContinuedBy)
	assert.Contains(t, no(manager.Resume(t.Context(), run.ID, approveAll()))(t, approval.AlreadyDecided), "manager@example.com")

	ok(customer.Waiting().Send(t.Context(), apptest.NewRun{ConversationID: run.ConversationID, Message: "Something private."}))(t)
	whole := ok(customer.Conversation(t.Context(), run.ConversationID))(t)
	assert.Equal(t, "[{user Refund A1.} {assistant You get 1800.} {user Something private.} {assistant Done.}]", fmt.Sprint(whole.Messages))
	assert.Len(t, whole.Runs, 3)
	assert.Equal(t, whole.Messages[:2], ok(manager.Conversation(t.Context(), run.ConversationID))(t).Messages)
	no(manager.Run(t.Context(), whole.Runs[2].ID))(t, approval.NotFound)
}

func TestRefusedResumeLeavesThePause(t *testing.T) {
	d := newDoor(t)
	manager := d.as("manager")
	run := d.Ask(apptest.Refund("5000"), apptest.Refund("6000"))
	first, resume := run.Calls[0].ID, "POST /runs/"+run.ID+"/resume?wait=60"
	edit := func(arguments string) string {
		return `{"*":true,"` + first + `":{"action":"edit","arguments":` + arguments + `}}`
	}
	for _, tc := range []struct {
		decisions string
		status    int
		code      approval.Code
	}{
		{`{}`, 422, approval.InvalidDecisions},
		{`null`, 422, approval.InvalidDecisions},
		{`[true]`, 422, approval.InvalidDecisions},
		{`{"*":"approve"}`, 422, approval.InvalidDecisions},
		{`{"*":null}`, 422, approval.InvalidDecisions},
		{`{"*":false,"*":true}`, 422, approval.InvalidDecisions},
		{`{"*":{"action":"reject","Action":"approve"}}`, 422, approval.InvalidDecisions},
		{`{"*":{"action":"approve","argumnts":{}}}`, 422, approval.InvalidDecisions},
		{`{"*":{"action":"approve","revision":"1"}}`, 422, approval.InvalidDecisions},
		{`{"*":{"action":"edit","arguments":{}}}`, 422, approval.InvalidDecisions},
		{edit(apptest.RefundOf("-1")), 422, approval.InvalidArguments},
		{edit(`{"order":"B2","amount":10}`), 422, approval.InvalidArguments},
		{edit(`{"order":"A1","amount":5000,"amount":1}`), 422, approval.InvalidArguments},
		{edit(apptest.RefundOf("20001")), 403, approval.Forbidden},
		{`{"*":{"action":"approve","revision":2}}`, 409, approval.StaleRevision},
		{`{"` + first + `":true}`, 409, approval.Mismatch},
		{`{"*":true,"call_other":true}`, 409, approval.Mismatch},
	} {
		problem := bodyOf[apptest.Problem](t, tc.status, do(t, manager, resume, `{"decisions":`+tc.decisions+`}`))
		assert.Equal(t, tc.code, problem.Code, tc.decisions)
		if tc.code == approval.Mismatch {
			assert.Equal(t, ids(run.Calls), ids(problem.Pending))
		}
	}
	assert.Equal(t, run, d.Await(run.ID))

	next := bodyOf[approval.Run](t, http.StatusOK, do(t, manager, resume, `{"decisions":{" `+first+` ":{"Action":" Approve "},"*":false}}`))
	assert.Equal(t, approval.RunCompleted, next.Status)
	assert.Equal(t, []string{apptest.RefundOf("5000")}, d.Shop.Bodies())
	no(manager.Resume(t.Context(), next.ID, approveAll()))(t, approval.NotPaused)
}

func TestResumeReturnsTheSameRunUntilEnoughApprove(t *testing.T) {
	d := newDoor(t, `rules: [{name: two, tools: ["*"], then: review, approvals: 2}]`)
	run := d.Ask(apptest.Refund("5000"))
	same := ok(d.as("manager").Waiting().Resume(t.Context(), run.ID, approveAll()))(t)
	assert.Equal(t, run.ID, same.ID)
	assert.Equal(t, approval.RunPaused, same.Status)
	no(d.as("manager").Resume(t.Context(), run.ID, approveAll()))(t, approval.AlreadyDecided)
	call := ok(d.as("director").Waiting().Decide(t.Context(), run.Calls[0].ID, apptest.Approve()))(t)
	assert.Equal(t, approval.Succeeded, call.Outcome)
}

func TestRunsOwnOperations(t *testing.T) {
	d := newDoor(t)
	customer, ctx := d.as("customer").Waiting(), t.Context()

	t.Run("dismiss", func(t *testing.T) {
		run := d.Ask(apptest.Refund("5000"))
		assert.Contains(t, no(customer.Withdraw(ctx, run.Calls[0].ID))(t, approval.Conflict), "dismiss the run")
		dismissed := ok(customer.Dismiss(ctx, run.ID))(t)
		assert.Equal(t, approval.RunDismissed, dismissed.Status)
		assert.Equal(t, approval.Withdrawn, dismissed.Calls[0].Decision)
		no(customer.Dismiss(ctx, run.ID))(t, approval.NotPaused)
		no(d.as("manager").Resume(ctx, run.ID, approveAll()))(t, approval.NotPaused)
	})
	t.Run("retry", func(t *testing.T) {
		d.Model.Script(llmtest.Step{Status: http.StatusBadRequest, Error: "no"})
		run := ok(customer.Send(ctx, apptest.NewRun{Agent: "support", Message: "Hello."}))(t)
		require.Equal(t, approval.RunFailed, run.Status)
		again := ok(customer.Retry(ctx, run.ID))(t)
		assert.Equal(t, run.ID, again.ID)
		assert.Equal(t, approval.RunCompleted, again.Status)
		no(customer.Retry(ctx, run.ID))(t, approval.Conflict)
	})
	t.Run("busy", func(t *testing.T) {
		answer, brief := make(chan struct{}), customer
		brief.Wait = 20 * time.Millisecond
		d.Model.Script(llmtest.Step{Text: "Slow answer.", Wait: answer})
		run := ok(brief.Send(ctx, apptest.NewRun{Agent: "support", Message: "Hello."}))(t)
		assert.Equal(t, approval.RunRunning, run.Status)
		no(customer.Send(ctx, apptest.NewRun{ConversationID: run.ConversationID, Message: "Well?"}))(t, approval.Busy)
		close(answer)
		assert.Equal(t, "Slow answer.", ok(customer.Run(ctx, run.ID))(t).Text)
	})
	t.Run("tool choice", func(t *testing.T) {
		for given, sent := range map[string]string{`" None "`: "none", `"required"`: "required", `{"tool":"lookup_order"}`: "lookup_order", `null`: ""} {
			asked := len(d.Model.Requests())
			ok(customer.Send(ctx, apptest.NewRun{Agent: "support", Message: "Hello.", ToolChoice: []byte(given)}))(t)
			assert.Equal(t, sent, d.Model.Requests()[asked].Choice)
		}
	})
	t.Run("expiry", func(t *testing.T) {
		run := d.Ask(apptest.Refund("5000"))
		d.Advance(25 * time.Hour)
		no(d.as("manager").Resume(ctx, run.ID, approveAll()))(t, approval.TooLate)
	})
	assert.Empty(t, d.Shop.Ledger())
}
