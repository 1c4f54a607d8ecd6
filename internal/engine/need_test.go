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

func TestAModelCannotChooseItsReviewerByBreakingACondition(t *testing.T) {
	const byCountry = `
rules:
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review}
  - {name: abroad, tools: [issue_refund], when: args.country != "DE", then: review, reviewers: [compliance]}
  - {name: routine, tools: [issue_refund], then: allow}
roles: {compliance: {approve: [{tools: [issue_refund]}]}}`
	onBoth(t, byCountry, func(t *testing.T, s *apptest.Stack) {
		s.SetRoles("manager2", "compliance")
		for _, arguments := range []string{`{"order":"A1","amount":100,"country":"IR"}`, `{"order":"A1","amount":100}`} {
			c := s.Ask(llmtest.Call{Name: "issue_refund", Arguments: arguments}).Calls[0]
			refused(t, approval.NotFound, decide(s, "manager", c.ID, apptest.Approve()))
			s.Decide("manager2", c.ID, apptest.Approve())
			assert.Equal(t, approval.Succeeded, s.Finished(c.ID).Outcome)
			s.Continuation(c.RunID) // or it could take the next round's script
		}
	})
}

func TestAFailedConditionBetweenTwoKindsOfReviewerNeedsBoth(t *testing.T) {
	const either = `
rules:
  - {name: abroad, tools: [issue_refund], when: args.country != "DE", then: review, reviewers: [compliance]}
  - {name: home, tools: [issue_refund], then: review, reviewers: [director]}
roles: {compliance: {approve: [{tools: [issue_refund]}]}}`
	onBoth(t, either, func(t *testing.T, s *apptest.Stack) {
		s.SetRoles("manager", "compliance")
		s.SetRoles("manager2", "compliance", "director")
		c := s.Propose("customer", "issue_refund", apptest.RefundOf("100"))
		refused(t, approval.NotFound, decide(s, "manager", c.ID, apptest.Approve()))
		refused(t, approval.NotFound, decide(s, "director", c.ID, apptest.Approve()))
		s.Decide("manager2", c.ID, apptest.Approve())
		assert.Equal(t, approval.Succeeded, s.Finished(c.ID).Outcome)
	})
}

func TestACallThatTodaysRulesWouldHoldDoesNotRunUnreviewed(t *testing.T) {
	const allowed = `rules: [{name: wires, tools: [send_wire], when: '"customer" in requester.roles', then: allow}]`
	for name, change := range map[string]func(*apptest.Stack){
		"its rule is removed":       func(s *apptest.Stack) { s.Restart(`rules: []`) },
		"its rule asks to confirm":  func(s *apptest.Stack) { s.Restart(`rules: [{name: wires, tools: [send_wire], then: confirm}]`) },
		"its requester has changed": func(s *apptest.Stack) { s.SetRoles("customer", "shop-app") },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, allowed, func(t *testing.T, s *apptest.Stack) {
				c := s.Propose("customer", "send_wire", `{"amount":5}`)
				require.Equal(t, approval.Allowed, c.Decision)
				change(s)
				_, err := s.Engine.Claim(t.Context(), s.Actor("customer"), c.ID, 1, "")
				refused(t, approval.IsBlocked, err)
				assert.Equal(t, approval.NotRun, s.Call(c.ID).Outcome)
			})
		})
	}
}

func TestAnApprovedCallThatNowNeedsMoreDoesNotRun(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		stricter, unrelated := s.Propose("customer", "send_wire", `{"amount":5000}`), s.Propose("customer", "send_wire", `{"amount":5}`)
		s.Decide("director", stricter.ID, apptest.Approve())
		s.Decide("director", unrelated.ID, apptest.Approve())
		s.Restart(`rules: [{name: two, tools: [send_wire], when: args.amount > 100, then: review, approvals: 2}]`)

		_, err := s.Engine.Claim(t.Context(), s.Actor("customer"), stricter.ID, 1, "")
		refused(t, approval.IsBlocked, err)
		_, err = s.Engine.Claim(t.Context(), s.Actor("customer"), unrelated.ID, 1, "")
		assert.NoError(t, err)
	})
}

func TestAReviewerIsWarnedOfATwinThatWentUnknownLater(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		first, second := s.Propose("customer", "issue_refund", apptest.RefundOf("5000")), s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		s.Shop.Handle("issue_refund", apptest.Drop)
		s.Decide("manager", first.ID, apptest.Approve())
		require.Equal(t, approval.Unknown, s.Finished(first.ID).Outcome)

		manager := s.Client("manager")
		seen, err := manager.Call(t.Context(), second.ID)
		require.NoError(t, err)
		assert.Contains(t, seen.Reason, first.ID)
		listed, err := manager.Calls(t.Context(), map[string][]string{"decision": {"pending"}})
		require.NoError(t, err)
		require.Len(t, listed.Calls, 1)
		assert.Contains(t, listed.Calls[0].Reason, first.ID)

		s.Shop.Handle("issue_refund", nil)
		s.Decide("manager", second.ID, apptest.Approve())
		done := s.Finished(second.ID)
		assert.Equal(t, approval.Succeeded, done.Outcome)
		assert.Contains(t, done.Reason, first.ID, "the record keeps what the reviewer was told")
	})
}

func TestGivingAToolAnAmountBringsItsEarlierCallsIntoAnExistingTotal(t *testing.T) {
	const counted = `
tools: {tip: {parameters: {type: object, properties: {sum: {type: number}}}, external: true}}
agents: {billing: {tools: [tip]}}
rules:
  - {name: many, tools: [tip], total: {per: tool, within: 24h}, when: count > 9, then: review}
  - {name: rest, tools: [tip], then: allow}`
	onBoth(t, counted, func(t *testing.T, s *apptest.Stack) {
		s.Propose("customer", "tip", `{"sum":1900}`)
		s.Advance(time.Hour)
		s.Restart(`
tools: {tip: {amount: {argument: sum}}}
rules:
  - {name: split, tools: [tip], total: {per: tool, within: 24h}, when: total > 2000, then: review}
  - {name: rest, tools: [tip], then: allow}`)
		second := s.Propose("customer", "tip", `{"sum":1900}`)
		require.Equal(t, "split", second.Rule)
		assert.EqualValues(t, "3800", s.Call(second.ID).Total.Amount)
	})
}

func TestTotalsFollowAnAmountThatMovesToAnotherArgument(t *testing.T) {
	const tip = `
tools: {tip: {parameters: {type: object, properties: {sum: {type: number}, fee: {type: number}}}, amount: {argument: fee}, external: true}}
agents: {billing: {tools: [tip]}}
rules:
  - {name: split, tools: [tip], total: {per: tool, within: 24h}, when: total > 2000, then: review}
  - {name: rest, tools: [tip], then: allow}`
	onBoth(t, tip, func(t *testing.T, s *apptest.Stack) {
		s.Propose("customer", "tip", `{"sum":1900,"fee":1}`)
		s.Propose("customer", "tip", `{"fee":7}`)
		s.Reload(`tools: {tip: {amount: {argument: sum}}}`)
		assert.EqualValues(t, "3807", s.Call(s.Propose("customer", "tip", `{"sum":1900,"fee":2}`).ID).Total.Amount)
	})
}

func TestADecoyInATotalDoesNotChooseTheReviewer(t *testing.T) {
	const rules = `
rules:
  - {name: many, tools: [issue_refund], total: {per: args.order, within: 24h}, when: count > 1, then: review}
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, reviewers: [director]}`
	onBoth(t, rules, func(t *testing.T, s *apptest.Stack) {
		decoy, c := s.Propose("customer", "issue_refund", apptest.RefundOf("1")), s.Propose("customer", "issue_refund", apptest.RefundOf("15000"))
		_, err := s.Engine.Withdraw(t.Context(), s.Actor("customer"), decoy.ID)
		require.NoError(t, err)
		refused(t, approval.Forbidden, decide(s, "manager", c.ID, apptest.Approve()))
		s.Decide("director", c.ID, apptest.Approve())
	})
}
