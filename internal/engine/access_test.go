package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

const twoApprovals = `
rules:
  - {name: huge, tools: [issue_refund], when: args.amount > 10000, then: review, approvals: 2, reviewers: [director]}
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, approvals: 2}
  - {name: routine, tools: [issue_refund], then: allow}`

func onRevision2(d engine.NewReview) engine.NewReview {
	d.Revision = 2
	return d
}

func TestOnlyTheEntitledDecide(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		id := run.Calls[0].ID
		s.SetRoles("customer", "customer", "director")
		agentToken := s.Actor("manager")
		agentToken.Scopes = []approval.Scope{approval.ScopeUse}
		demoted := s.Actor("manager2") // signed in before losing the role
		s.SetRoles("manager2", "customer")

		var tried []string
		for _, attempt := range []struct {
			actor approval.Actor
			code  approval.Code
		}{
			{s.Actor("customer2"), approval.NotFound},
			{s.Actor("customer"), approval.Forbidden},
			{s.Actor("auditor"), approval.Forbidden},
			{s.Actor("admin"), approval.NotFound},
			{agentToken, approval.Forbidden},
			{demoted, approval.NotFound},
		} {
			_, err := s.Engine.Decide(t.Context(), attempt.actor, id, apptest.Approve())
			refused(t, attempt.code, err)
			_, err = s.Engine.Resume(t.Context(), attempt.actor, run.ID, decisions{"*": apptest.Approve()})
			refused(t, attempt.code, err)
			tried = append(tried, attempt.actor.Email, attempt.actor.Email)
		}
		var logged []string
		for _, e := range s.Events() {
			if e.Type == approval.EventRefused {
				logged = append(logged, e.Actor)
			}
		}
		assert.Equal(t, tried, logged)
		assert.Equal(t, approval.Pending, s.Call(id).Decision)
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestOnlyTheRequesterConfirms(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(llmtest.Call{Name: "close_account"})
		id := run.Calls[0].ID
		refused(t, approval.Forbidden, decide(s, "director", id, apptest.Approve()))
		refused(t, approval.Forbidden, decide(s, "director", id, apptest.Reject("No.")))
		refused(t, approval.NotFound, decide(s, "customer2", id, apptest.Approve()))
		assert.Empty(t, s.Shop.Ledger())

		s.Decide("customer", id, apptest.Approve())
		assert.Equal(t, approval.Succeeded, s.Finished(id).Outcome)
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

func TestRequestersEditCanSendTheirCallToReview(t *testing.T) {
	const overlay = `
rules:
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review}
  - {name: small, tools: [issue_refund], then: confirm}`
	onBoth(t, overlay, func(t *testing.T, s *apptest.Stack) {
		id := s.Ask(apptest.Refund("100")).Calls[0].ID
		c := s.Decide("customer", id, apptest.Edit(apptest.RefundOf("5000")))
		assert.Equal(t, approval.Pending, c.Decision)
		assert.Empty(t, c.Approvals())
		refused(t, approval.Forbidden, decide(s, "customer", id, onRevision2(apptest.Approve())))
		refused(t, approval.IsBlocked, decide(s, "manager", id, onRevision2(apptest.Edit(apptest.RefundOf("50")))))

		s.Decide("manager", id, onRevision2(apptest.Approve()))
		assert.Equal(t, approval.Edited, s.Finished(id).Decision)
		assert.Equal(t, []string{apptest.RefundOf("5000")}, s.Shop.Bodies())
	})
}

func TestTwoApprovals(t *testing.T) {
	onBoth(t, twoApprovals, func(t *testing.T, s *apptest.Stack) {
		s.SetRoles("customer", "manager")
		run := s.Ask(apptest.Refund("5000"))
		id := run.Calls[0].ID
		refused(t, approval.Forbidden, decide(s, "customer", id, apptest.Approve()))

		same, err := s.Engine.Resume(t.Context(), s.Actor("manager"), run.ID, decisions{"*": apptest.Approve()})
		require.NoError(t, err)
		assert.Equal(t, run.ID, same.ID)
		assert.Equal(t, approval.RunPaused, same.Status)
		refused(t, approval.AlreadyDecided, decide(s, "manager", id, apptest.Approve()))
		refused(t, approval.AlreadyDecided, decide(s, "manager", id, apptest.Edit(apptest.RefundOf("5000.0"))))

		c := s.Decide("manager2", id, apptest.Edit(apptest.RefundOf("4000")))
		assert.Equal(t, approval.Pending, c.Decision)
		require.Len(t, c.Approvals(), 1)
		assert.Equal(t, "manager2@example.com", c.Approvals()[0].Reviewer)
		refused(t, approval.StaleRevision, decide(s, "director", id, apptest.Approve()))
		refused(t, approval.StaleRevision, resume(s, "director", run.ID, decisions{"*": apptest.Approve()}))
		assert.Empty(t, s.Shop.Ledger())

		s.Decide("manager", id, onRevision2(apptest.Approve()))
		assert.Equal(t, approval.Edited, s.Finished(id).Decision)
		assert.Equal(t, []string{apptest.RefundOf("4000")}, s.Shop.Bodies())
	})
}

func TestReviewersNarrowARuleAndOneRejectionIsFinal(t *testing.T) {
	onBoth(t, twoApprovals, func(t *testing.T, s *apptest.Stack) {
		id := s.Ask(apptest.Refund("15000")).Calls[0].ID
		refused(t, approval.NotFound, decide(s, "manager", id, apptest.Approve()))
		s.Decide("director", id, apptest.Approve())
		s.Decide("director2", id, apptest.Reject("Too much."))
		refused(t, approval.AlreadyDecided, decide(s, "director2", id, apptest.Approve()))
		assert.Equal(t, approval.NotRun, s.Continuation(s.Call(id).RunID).Calls[0].Outcome)

		smaller := s.Ask(apptest.Refund("5000")).Calls[0].ID
		refused(t, approval.Forbidden, decide(s, "manager", smaller, apptest.Edit(apptest.RefundOf("15000"))))
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestNoteIsForStaffOnly(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		s.Decide("manager", run.Calls[0].ID, engine.NewReview{Action: approval.Reject, Reason: "Not covered.", Note: "Looks like fraud."})
		next := s.Continuation(run.ID)
		assert.Equal(t, "Looks like fraud.", next.Calls[0].Reviews[0].Note)
		assert.Contains(t, string(lastRequest(s).Body), "Not covered.")
		assert.NotContains(t, string(lastRequest(s).Body), "fraud")

		seen, err := s.Inbox.Run(t.Context(), s.Actor("customer"), next.ID)
		require.NoError(t, err)
		listed, err := s.Calls("customer", approval.CallFilter{})
		require.NoError(t, err)
		inspected, err := s.Inbox.Inspect(t.Context(), s.Actor("customer"), run.Calls[0].ID)
		require.NoError(t, err)
		_, chat, err := s.Inbox.ChatExcerpt(t.Context(), s.Actor("customer"), run.ConversationID, 0)
		require.NoError(t, err)
		for _, c := range []approval.Call{seen.Calls[0], listed.Calls[0], inspected.Call, chat.Entries[1].Calls[0]} {
			assert.Equal(t, "Not covered.", c.Reviews[0].Reason)
			assert.Empty(t, c.Reviews[0].Note)
		}
	})
}

func TestReviewerReadsUpToTheContinuation(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(llmtest.Call{Name: "send_email"})
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		s.Continuation(run.ID)
		later := s.Say("customer", run.ConversationID, "Something private.")
		for range 3 { // so that the continuation is just beyond the runs that are looked at first
			s.Say("customer", run.ConversationID, "More of it.")
		}

		runs, said := s.Transcript("manager", run.ConversationID)
		assert.Len(t, runs, 2)
		require.Len(t, said, 2)
		assert.Equal(t, "Done.", said[1].Text)
		_, err := s.Inbox.Run(t.Context(), s.Actor("manager"), later.ID)
		refused(t, approval.NotFound, err)
		_, err = s.Inbox.StreamConversation(t.Context(), s.Actor("customer2"), run.ConversationID)
		refused(t, approval.NotFound, err)
	})
}

func TestLastCheckBeforeRunning(t *testing.T) {
	for why, change := range map[string]func(*apptest.Stack){
		"manager@example.com, who approved it": func(s *apptest.Stack) { s.SetRoles("manager", "customer") },
		"The requester may no longer": func(s *apptest.Stack) {
			require.NoError(s.T, s.Accounts.SetDisabled(s.T.Context(), account.CommandLine(), "customer@example.com", true))
		},
		"has been stopped": func(s *apptest.Stack) {
			require.NoError(s.T, s.Engine.Stop(s.T.Context(), s.Actor("admin"), approval.StopTool, "issue_refund", "Incident."))
		},
		"A rule now blocks": func(s *apptest.Stack) { s.Restart(`rules: [{name: never, tools: [issue_refund], then: block}]`) },
	} {
		t.Run(why, func(t *testing.T) {
			onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
				run := s.Ask(apptest.Refund("5000"), llmtest.Call{Name: "send_email"})
				s.Decide("manager", run.Calls[0].ID, apptest.Approve())
				change(s)
				s.Decide("director", run.Calls[1].ID, apptest.Reject("No."))
				c := s.Continuation(run.ID).Calls[0]
				assert.Equal(t, approval.Approved, c.Decision)
				assert.Equal(t, approval.NotRun, c.Outcome)
				assert.Contains(t, c.Result, why)
				assert.Empty(t, s.Shop.Ledger())
			})
		})
	}
}

func TestRolesAreThoseOfTheMomentWhenTheLockIsHeld(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.Postgres(t))
	c, manager := s.Propose("customer", "issue_refund", apptest.RefundOf("5000")), s.Actor("manager")
	raw := s.Database.Raw(t)
	holder, err := raw.Begin()
	require.NoError(t, err)
	_, err = holder.Exec(`SELECT 1 FROM calls WHERE id = $1 FOR UPDATE`, c.ID)
	require.NoError(t, err)

	decided := make(chan error)
	go func() {
		_, err := s.Engine.Decide(t.Context(), manager, c.ID, apptest.Reject("No."))
		decided <- err
	}()
	apptest.Eventually(t, "the decision waits for the lock", func() (waits bool) {
		const waiting = `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`
		require.NoError(t, raw.QueryRow(waiting).Scan(&waits))
		return waits
	})
	s.SetRoles("manager", "customer")
	require.NoError(t, holder.Rollback())
	refused(t, approval.NotFound, <-decided)
	assert.Equal(t, approval.Pending, s.Call(c.ID).Decision)
}
