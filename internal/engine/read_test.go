package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/authz"
	"countersign/internal/engine"
)

// The names differ only by what LIKE would take for a wildcard, or by case.
const awkwardTools = `
tools:
  pay_a: &pay {parameters: {type: object, properties: {amount: {type: number}}}, amount: {argument: amount, currency: EUR}, external: true}
  pay-a: *pay
  Pay_b: {<<: *pay, amount: {argument: amount, currency: "{{ args.?currency.orValue('EUR') }}"}}
agents:
  billing: {tools: [pay_a, pay-a, Pay_b], team: "{{ args.team }}"}
  bil_ing: {tools: [pay_a, pay-a, Pay_b], team: "{{ args.team }}"}
rules:
  - {name: broken, tools: [pay-a], agents: [billing], when: args.missing, then: review, reviewers: [r-1]}
  - {name: narrow, tools: [pay-a], then: review, reviewers: [r_1], escalate: {after: 1h, to: [r3]}}
roles: {r_1: {}, r-1: {}, r2: {}, r3: {}}
limits: {pending_per_requester: 0}`

// awkwardCalls are all pending. Nobody could decide them, so those of the rule narrow are escalated.
func awkwardCalls(t *testing.T, s *apptest.Stack) (calls []approval.Call) {
	teams, requesters := []string{"", "e_u", "E-U", "e%u", "üs", "e?u", "*"}, []string{"customer", "customer", "customer2"}
	for _, agent := range []string{"billing", "bil_ing"} {
		for _, tool := range []string{"pay_a", "pay-a", "Pay_b"} {
			for _, members := range []string{`"x":0`, `"amount":-1`, `"amount":0`, `"amount":0.3`, `"amount":2000`, `"amount":2000.01`, `"amount":10000`,
				`"amount":10000,"currency":"jpy"`, `"amount":0,"currency":"USD"`, `"amount":9007199254740992`, `"amount":9007199254740993`} {
				arguments := fmt.Sprintf(`{%s,"team":%q}`, members, teams[len(calls)%len(teams)])
				c, _, err := s.Engine.Propose(t.Context(), s.Actor(requesters[len(calls)%len(requesters)]), engine.Proposal{Agent: agent, Tool: tool, Arguments: arguments})
				require.NoError(t, err)
				require.Equal(t, approval.Pending, c.Decision, c.Reason)
				calls = append(calls, c)
			}
		}
	}
	return calls
}

func awkwardRoles(t *rapid.T) string {
	grant := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("{tools: [%q], agents: [%q]%s%s}",
			rapid.SampledFrom([]string{"*", "pay_a", "pay_*", "pay*", "*_?", "Pay_b", "no*"}).Draw(t, "tool"),
			rapid.SampledFrom([]string{"*", "bil_ing", "bill*", "no*"}).Draw(t, "agent"),
			rapid.SampledFrom([]string{"", ", up_to: 0.3", ", up_to: 2000", ", up_to: 9007199254740992", ", up_to: {EUR: 2000}", ", up_to: {eur: 0.3, JPY: 10000}"}).Draw(t, "limit"),
			evenly([]string{"", "", `, teams: ["*"]`, `, teams: [E_U]`, `, teams: ["e_*", "Ü?"]`, `, teams: ["e%*"]`, `, teams: ["?s", e-u]`, `, teams: ["e?u"]`, `, teams: ["?"]`, `, teams: ["no*"]`, `, teams: [a, b, c, e_u, üs]`}).Draw(t, "teams"))
	})
	grants := func() string { return strings.Join(rapid.SliceOfN(grant, 1, 2).Draw(t, "grants"), ", ") }
	return fmt.Sprintf(`roles: {r_1: {approve: [%s], delegate_to: [r-1]}, r-1: {approve: [%s], delegate_to: [r_1, r3]}, r2: {inherits: [r_1]}, r3: {approve: [%s]}}`,
		grants(), grants(), grants())
}

func awkwardActor(t *rapid.T) approval.Actor {
	roles := rapid.SliceOfN(evenly([]string{"r_1", "r-1", "r2", "r3", "gone"}), 1, 2)
	a := approval.Actor{Email: "someone@example.com", Roles: roles.Draw(t, "roles"), Scopes: approval.Scopes()}
	for _, lender := range []string{"customer2", "manager"}[evenly([]int{0, 1, 2}).Draw(t, "fewer loans"):] {
		a.Loans = append(a.Loans, approval.Loan{By: apptest.Email(lender), Roles: roles.Draw(t, "lent")})
	}
	return a
}

func TestListsAgreeWithCasbin(t *testing.T) {
	onBoth(t, awkwardTools, func(t *testing.T, s *apptest.Stack) {
		calls, byLoan := awkwardCalls(t, s), 0
		rapid.Check(t, func(rt *rapid.T) {
			for range 20 {
				policy, err := authz.New(s.Config(awkwardTools, awkwardRoles(rt)), dbtest.Log(t))
				require.NoError(rt, err)
				someone := awkwardActor(rt)
				f := approval.CallFilter{
					View:      evenly([]approval.View{approval.ViewWaiting, approval.ViewAll}).Draw(rt, "view"),
					Tool:      rapid.SampledFrom([]string{"", "", "pay_a", "Pay_b"}).Draw(rt, "only tool"),
					Agent:     rapid.SampledFrom([]string{"", "", "", "bil_ing", "nobody"}).Draw(rt, "only agent"),
					Team:      rapid.SampledFrom([]string{"", "", "e_u", "üs"}).Draw(rt, "only team"),
					Requester: rapid.SampledFrom([]string{"", apptest.Email("customer")}).Draw(rt, "only requester"),
					Limit:     7,
				}
				var entitled, listed []string
				for _, c := range calls {
					chosen := cmp.Or(f.Tool, c.Tool) == c.Tool && cmp.Or(f.Team, c.Team) == c.Team && cmp.Or(f.Requester, c.Requester) == c.Requester &&
						cmp.Or(f.Agent, c.Agent) == c.Agent
					if grant, refusal := policy.Check(someone, authz.Review, c); refusal == nil && chosen {
						entitled, byLoan = append(entitled, c.ID), byLoan+min(len(grant.For), 1)
					}
				}
				for more := true; more; more = f.After != "" {
					page, err := s.DB.Briefs(t.Context(), policy.Filter(someone, f.View), f)
					require.NoError(rt, err)
					listed, f.After = append(listed, idsOf(page.Calls)...), page.Next
				}
				if f.View == approval.ViewAll {
					slices.Reverse(listed)
				}
				require.Equal(rt, entitled, listed)
			}
		})
		require.Positive(t, byLoan)
	})
}

func TestTheToolFilterHoldsOnEveryGround(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		refund := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		email := s.Propose("customer", "send_email", `{}`)
		s.Decide("manager", refund.ID, apptest.Reject("No."))
		s.Decide("manager", email.ID, apptest.Reject("No."))
		s.SetRoles("manager", "customer")

		for ground, name := range map[string]string{"own": "customer", "authority": "director", "reviewed": "manager", "audit": "auditor"} {
			page, err := s.Calls(name, approval.CallFilter{View: approval.ViewAll, Tool: "send_email"})
			require.NoError(t, err, ground)
			require.Len(t, page.Calls, 1, ground)
			require.Equal(t, email.ID, page.Calls[0].ID, ground)
		}
	})
}
