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

func TestToolRemovedDuringAPause(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(llmtest.Call{Name: "send_email"})
		s.Restart("agents: {support: {tools: [lookup_order]}}")
		refused(t, approval.ToolMissing, decide(s, "manager", run.Calls[0].ID, apptest.Approve()))
		assert.Equal(t, approval.RunPaused, s.Await(run.ID).Status)

		s.Decide("manager", run.Calls[0].ID, apptest.Reject("We no longer send those."))
		assert.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestRulesChangedDuringAPause(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		c := s.Ask(apptest.Refund("5000")).Calls[0]

		s.Restart(`rules: [{name: frozen, tools: ["*"], then: block, reason: Frozen.}]`)
		err := decide(s, "manager", c.ID, apptest.Approve())
		refused(t, approval.IsBlocked, err)
		assert.ErrorContains(t, err, "Frozen.")

		s.Restart(twoApprovals)
		once := s.Decide("manager", c.ID, apptest.Approve())
		assert.Equal(t, 2, once.ApprovalsNeeded)
		assert.NotEqual(t, c.ConfigSHA256, once.ConfigSHA256)

		s.Restart(`rules: [{name: relaxed, tools: ["*"], then: allow}]`)
		refused(t, approval.AlreadyDecided, decide(s, "manager", c.ID, apptest.Approve()))
		assert.Equal(t, approval.Pending, s.Call(c.ID).Decision)
		assert.Empty(t, s.Shop.Ledger())

		s.Decide("manager2", c.ID, apptest.Approve())
		assert.Equal(t, approval.Succeeded, s.Finished(c.ID).Outcome)

		s.Restart()
		var versions []string
		for _, e := range s.Events() {
			if e.Type == approval.EventConfigured {
				versions = append(versions, e.Subject)
			}
		}
		require.Len(t, versions, 4)
		assert.Equal(t, []string{c.ConfigSHA256, once.ConfigSHA256}, []string{versions[0], versions[2]})
	})
}

func TestStopSwitch(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		other := s // where the stop is placed
		if s.Database.URL != "" {
			other = s.Replica()
		}
		stop := func(name string, kind approval.StopKind, target, reason string) error {
			return other.Engine.Stop(t.Context(), s.Actor(name), kind, target, reason)
		}
		waiting := s.Ask(apptest.Refund("5000")).Calls[0]
		refused(t, approval.Forbidden, stop("customer", approval.StopTool, "issue_refund", "Why not."))
		refused(t, approval.Forbidden, stop("manager", approval.StopTool, "lookup_order", "Not theirs."))
		refused(t, approval.Forbidden, stop("director", approval.StopAgent, "support", "Not theirs."))
		refused(t, approval.BadRequest, stop("manager", approval.StopTool, "issue_refund", " "))
		require.NoError(t, stop("manager", approval.StopTool, "issue_refund", "Fraud wave."))
		refused(t, approval.Conflict, stop("admin", approval.StopTool, "issue_refund", "Again."))

		blocked := s.Ask(apptest.Refund("10")).Calls[0]
		assert.Equal(t, approval.Blocked, blocked.Decision)
		assert.Contains(t, blocked.Reason, "Fraud wave.")
		refused(t, approval.IsBlocked, decide(s, "manager", waiting.ID, apptest.Approve()))
		refused(t, approval.IsBlocked, decide(s, "manager", waiting.ID, apptest.Edit(apptest.RefundOf("10"))))

		require.NoError(t, stop("admin", approval.StopAgent, "billing", "Runaway."))
		assert.Equal(t, approval.Blocked, s.Propose("customer", "lookup_order", `{"order":"A1"}`).Decision)
		assert.Empty(t, s.Shop.Ledger())

		require.NoError(t, other.Engine.Lift(t.Context(), s.Actor("manager2"), approval.StopTool, "issue_refund"))
		s.Decide("manager", waiting.ID, apptest.Approve())
		assert.Equal(t, approval.Succeeded, s.Finished(waiting.ID).Outcome)
		assert.Equal(t, []approval.EventType{approval.EventStopped, approval.EventLifted}, s.History("issue_refund"))
	})
}

func TestReplayUnderDraftRules(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		var ids []string
		for _, amount := range []string{"1900", "1900", `"wrong"`, "5000"} {
			ids = append(ids, s.Ask(apptest.Refund(amount)).Calls[0].ID)
		}
		s.Restart(splitRefunds)
		verdicts := map[string][2]approval.Verdict{}
		require.NoError(t, s.Engine.Replay(t.Context(), s.Call(ids[1]).RequestedAt, func(recorded, replayed approval.Call) {
			verdicts[recorded.ID] = [2]approval.Verdict{recorded.Verdict, replayed.Verdict}
		}))
		assert.Equal(t, map[string][2]approval.Verdict{ids[1]: {"allow", "review"}, ids[3]: {"review", "review"}}, verdicts)
		assert.Len(t, s.Shop.Ledger(), 2)
	})
}

func TestReplayUnderTheSameRulesChangesNothing(t *testing.T) {
	const rules = `
rules:
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, approvals: 2}
  - {name: own, tools: [issue_refund], when: '"customer" in requester.roles', then: confirm}`
	onBoth(t, rules, func(t *testing.T, s *apptest.Stack) {
		call := s.Propose("customer", "issue_refund", apptest.RefundOf("100"))
		require.Equal(t, approval.VerdictReview, s.Decide("customer", call.ID, apptest.Edit(apptest.RefundOf("5000"))).Verdict)
		var seen []string
		require.NoError(t, s.Engine.Replay(t.Context(), time.Time{}, func(recorded, replayed approval.Call) {
			seen = append(seen, recorded.Rule, replayed.Rule)
		}))
		assert.Equal(t, []string{"own", "own"}, seen)
	})
}

func TestChangedReviewersNeverWidenAHeldCall(t *testing.T) {
	rule := func(reviewers string) string {
		return `rules: [{name: two, tools: [issue_refund], then: review, approvals: 2, reviewers: [` + reviewers + `]}]`
	}
	onBoth(t, rule("director"), func(t *testing.T, s *apptest.Stack) {
		c := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		s.Restart(rule("director, manager"))
		assert.Equal(t, []string{"director"}, s.Decide("director", c.ID, apptest.Approve()).ReviewerRoles)
		refused(t, approval.NotFound, decide(s, "manager", c.ID, apptest.Approve()))

		c = s.Propose("customer", "issue_refund", apptest.RefundOf("6000"))
		s.Restart(rule("director"))
		refused(t, approval.Forbidden, decide(s, "manager", c.ID, apptest.Approve()))
		assert.Empty(t, s.Shop.Ledger())
	})
}
