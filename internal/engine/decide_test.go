package engine_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/conversation"
	"countersign/internal/llm/llmtest"
)

func TestAllowedCallRunsAtOnce(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("150"))
		assert.Equal(t, approval.RunCompleted, run.Status)
		assert.Equal(t, approval.Usage{InputTokens: 2 * llmtest.InputTokens, OutputTokens: 2 * llmtest.OutputTokens}, run.Usage)
		assert.Len(t, s.Model.Requests(), 2)
		assert.Equal(t, []string{apptest.RefundOf("150")}, s.Shop.Bodies())
		c := run.Calls[0]
		assert.Equal(t, approval.Allowed, c.Decision)
		assert.Equal(t, []approval.EventType{approval.EventProposed, approval.EventStarted, approval.EventFinished}, s.History(c.ID))
	})
}

func TestHeldCallPausesThenRunsOnceAsTheRequester(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		require.Equal(t, approval.RunPaused, run.Status)
		require.Len(t, run.PendingApprovals(), 1)
		c := run.PendingApprovals()[0]
		assert.Equal(t, "issue_refund", c.Tool)
		assert.EqualValues(t, apptest.RefundOf("5000"), c.Arguments)
		assert.Equal(t, "Refunds over 2000 need review.", c.Reason)
		assert.Len(t, s.Model.Requests(), 1)
		assert.Empty(t, s.Shop.Ledger())

		s.Model.Script(llmtest.Step{Text: "Refunded."})
		next, err := s.Engine.Resume(t.Context(), s.Actor("manager"), run.ID, decisions{c.ID: apptest.Approve()})
		require.NoError(t, err)
		next = s.Await(next.ID)
		assert.Equal(t, run.ID, next.ResumedFrom)
		assert.Equal(t, "Refunded.", next.Text)
		assert.Equal(t, approval.Succeeded, next.Calls[0].Outcome)
		assert.Equal(t, "manager", next.Calls[0].Reviews[0].Role)
		assert.Equal(t, []string{"issue_refund done"}, lastRequest(s).Results())

		err = decide(s, "manager2", c.ID, apptest.Approve())
		refused(t, approval.AlreadyDecided, err)
		assert.ErrorContains(t, err, "manager@example.com")
		err = resume(s, "manager2", run.ID, decisions{"*": apptest.Approve()})
		refused(t, approval.AlreadyDecided, err)
		assert.ErrorContains(t, err, "manager@example.com")
		assert.Equal(t, []apptest.Execution{
			{Tool: "issue_refund", Body: apptest.RefundOf("5000"), Key: c.ID, Requester: "customer@example.com"},
		}, s.Shop.Ledger())
	})
}

func TestRejection(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		reject := func(reason string) approval.Run {
			run := s.Ask(apptest.Refund("5000"))
			s.Decide("manager", run.Calls[0].ID, apptest.Reject(reason))
			next := s.Continuation(run.ID)
			require.Equal(t, approval.RunCompleted, next.Status)
			require.Equal(t, approval.NotRun, next.Calls[0].Outcome)
			return next
		}
		silent := reject("  ")
		assert.Empty(t, silent.Text)
		assert.Len(t, s.Model.Requests(), 1)
		s.Say("customer", silent.ConversationID, "Hello?")
		assert.Contains(t, lastRequest(s).Results()[0], "rejected")

		assert.Equal(t, "Done.", reject("Too much.").Text)
		assert.Contains(t, lastRequest(s).Results()[0], "Too much.")

		s.Restart("approvals: {reject_reason: Not allowed here.}")
		assert.Equal(t, "Done.", reject("").Text)
		assert.Contains(t, lastRequest(s).Results()[0], "Not allowed here.")
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestEditRunsTheNewArguments(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		edit := apptest.Edit(apptest.RefundOf("1800"))
		edit.Reason, edit.Note = "Only one item.", "Third claim this month."
		s.Decide("manager", run.Calls[0].ID, edit)
		s.Continuation(run.ID)

		assert.Equal(t, []string{apptest.RefundOf("1800")}, s.Shop.Bodies())
		request := lastRequest(s)
		assert.Regexp(t, `(?s)reviewer changed.*1800.*Only one item.*issue_refund done`, request.Results()[0])
		assert.Equal(t, apptest.RefundOf("5000"), request.Messages[1].Calls[0].Arguments, "the model's own message stays as it was")
		assert.NotContains(t, string(request.Body), "Third claim")

		seen, err := s.Inbox.Call(t.Context(), s.Actor("customer"), run.Calls[0].ID)
		require.NoError(t, err)
		assert.Equal(t, approval.Edited, seen.Decision)
		assert.Equal(t, "Only one item.", seen.Reviews[0].Reason)
		assert.Empty(t, seen.Reviews[0].Note)

		events := s.Events()
		logged := events[len(events)-1].Call
		assert.EqualValues(t, apptest.RefundOf("5000"), logged.OriginalArguments)
		assert.EqualValues(t, apptest.RefundOf("1800"), logged.Arguments)
		assert.Equal(t, "Third claim this month.", logged.Reviews[0].Note)
	})
}

func TestResumeIsAllOrNothing(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("3000"), apptest.Refund("4000"))
		first, second := run.Calls[0].ID, run.Calls[1].ID
		for _, bad := range []struct {
			code approval.Code
			with decisions
		}{
			{approval.InvalidDecisions, decisions{}},
			{approval.InvalidDecisions, decisions{"*": {Action: "maybe"}}},
			{approval.InvalidDecisions, decisions{"*": apptest.Edit(apptest.RefundOf("1"))}},
			{approval.Mismatch, decisions{"call_unknown": apptest.Approve(), "*": apptest.Approve()}},
			{approval.Mismatch, decisions{first: apptest.Approve()}},
			{approval.Forbidden, decisions{first: apptest.Approve(), second: apptest.Edit(apptest.RefundOf("90000"))}},
			{approval.StaleRevision, decisions{first: apptest.Approve(), second: {Action: approval.Approve, Revision: 2}}},
		} {
			refused(t, bad.code, resume(s, "manager", run.ID, bad.with))
			require.Equal(t, run, s.Await(run.ID))
		}
		require.Empty(t, s.Shop.Ledger())

		require.NoError(t, resume(s, "manager", run.ID, decisions{second: apptest.Approve(), "*": apptest.Reject("")}))
		assert.Empty(t, s.Continuation(run.ID).Text)
		assert.Equal(t, []string{apptest.RefundOf("4000")}, s.Shop.Bodies())
	})
}

func TestAllowedCallBesideAHeldOneRunsBeforeThePause(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"), lookup())
		require.Equal(t, approval.RunPaused, run.Status)
		require.Equal(t, []string{`{"order":"A1"}`}, s.Shop.Bodies())
		require.NoError(t, resume(s, "manager", run.ID, decisions{"*": apptest.Approve()}))
		s.Continuation(run.ID)
		assert.Len(t, s.Shop.Ledger(), 2)
		assert.Equal(t, []string{"issue_refund done", "lookup_order done"}, lastRequest(s).Results())
	})
}

func TestDecisionBeforeThePauseStillResumes(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		release := s.Shop.Hold("lookup_order")
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{lookup(), apptest.Refund("5000")}})
		run, err := s.Conversations.Send(t.Context(), s.Actor("customer"), conversation.Message{Agent: "support", Text: "Refund."})
		require.NoError(t, err)
		apptest.Eventually(t, "the lookup is at work", func() bool { return len(s.Shop.Ledger()) == 1 })
		run, err = s.Inbox.Run(t.Context(), s.Actor("manager"), run.ID)
		require.NoError(t, err)

		_, err = s.Conversations.Send(t.Context(), s.Actor("customer"), conversation.Message{ConversationID: run.ConversationID, Text: "Well?"})
		refused(t, approval.Busy, err)
		refused(t, approval.NotPaused, resume(s, "manager", run.ID, decisions{"*": apptest.Approve()}))
		s.Decide("manager", run.Calls[1].ID, apptest.Approve())
		require.Len(t, s.Shop.Ledger(), 1)
		release()
		assert.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)
		assert.Len(t, s.Shop.Ledger(), 2)
	})
}

func TestCallsDecidedOutOfOrderRunInCallOrder(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("3000"), apptest.Refund("4000"), apptest.Refund("5000"))
		s.Decide("director", run.Calls[2].ID, apptest.Edit(apptest.RefundOf("2500")))
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		require.Equal(t, approval.RunPaused, s.Await(run.ID).Status)
		require.Empty(t, s.Shop.Ledger())
		s.Decide("manager2", run.Calls[1].ID, apptest.Reject("Duplicate."))
		s.Continuation(run.ID)

		assert.Equal(t, []string{apptest.RefundOf("3000"), apptest.RefundOf("2500")}, s.Shop.Bodies())
		results := lastRequest(s).Results()
		assert.Equal(t, "issue_refund done", results[0])
		assert.Contains(t, results[1], "Duplicate.")
		assert.Contains(t, results[2], "2500")
	})
}

func TestContinuationCanPauseAgain(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		first := s.Ask(apptest.Refund("5000"))
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{{Name: "send_email", Arguments: `{"to":"a@example.com"}`}}})
		s.Decide("manager", first.Calls[0].ID, apptest.Approve())
		second := s.Continuation(first.ID)
		require.Equal(t, approval.RunPaused, second.Status)
		require.Len(t, second.Calls, 2)

		refused(t, approval.AlreadyDecided, resume(s, "manager", first.ID, decisions{"*": apptest.Approve()}))
		require.Len(t, s.Shop.Ledger(), 1, "an answer to the first pause must not cover the second")
		require.NoError(t, resume(s, "manager", second.ID, decisions{"*": apptest.Approve()}))
		assert.Equal(t, approval.RunCompleted, s.Continuation(second.ID).Status)
		assert.Len(t, s.Shop.Ledger(), 2)
	})
}

func TestRecordOutranksTheModel(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "card closed", http.StatusConflict) })
		run := s.Ask(apptest.Refund("5000"))
		s.Model.Script(llmtest.Step{Text: "Your refund went through!"})
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		s.Continuation(run.ID)

		assert.Contains(t, lastRequest(s).Results()[0], "card closed")
		_, chat, err := s.Inbox.ChatExcerpt(t.Context(), s.Actor("customer"), run.ConversationID, 0)
		require.NoError(t, err)
		assert.Equal(t, approval.Failed, chat.Entries[1].Calls[0].Outcome)
		inbox, err := s.Calls("manager", approval.CallFilter{View: approval.ViewFailed})
		require.NoError(t, err)
		assert.Len(t, inbox.Calls, 1)
		events := s.Events()
		assert.Equal(t, approval.Failed, events[len(events)-1].Call.Outcome)
	})
}

func TestRefusedEditLeavesTheCallPending(t *testing.T) {
	const rules = `
rules:
  - {name: round, tools: [issue_refund], when: args.amount == 666, then: block, reason: Not that amount.}
  - {name: tiny, tools: [issue_refund], when: args.amount < 10, then: confirm}`
	onBoth(t, rules, func(t *testing.T, s *apptest.Stack) {
		c := s.Ask(apptest.Refund("5000")).Calls[0]
		for arguments, code := range map[string]approval.Code{
			apptest.RefundOf("-1"):                       approval.InvalidArguments,
			apptest.RefundOf(`"1800"`):                   approval.InvalidArguments,
			`{"order":"B2","amount":1800}`:               approval.InvalidArguments,
			`{"order":"A1","amount":1800,"amount":9999}`: approval.InvalidArguments,
			apptest.RefundOf("20000.01"):                 approval.Forbidden,
			apptest.RefundOf("666"):                      approval.IsBlocked,
			apptest.RefundOf("5"):                        approval.IsBlocked,
		} {
			refused(t, code, decide(s, "manager", c.ID, apptest.Edit(arguments)))
			require.Equal(t, c, s.Call(c.ID))
		}
		assert.Empty(t, s.Shop.Ledger())
		assert.Equal(t, approval.Edited, s.Decide("manager", c.ID, apptest.Edit(apptest.RefundOf("20000"))).Decision)
	})
}
