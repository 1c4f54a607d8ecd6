package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/conversation"
	"countersign/internal/llm/llmtest"
)

const splitRefunds = `
rules:
  - {name: split, tools: [issue_refund], total: {per: args.order, within: 24h}, when: total > 2000, then: review}
  - {name: routine, tools: [issue_refund], then: allow}`

// servers returns the stack and, where the database allows one, a replica.
func servers(s *apptest.Stack) []*apptest.Stack {
	if s.Database.URL == "" {
		return []*apptest.Stack{s}
	}
	return []*apptest.Stack{s, s.Replica()}
}

func TestSimultaneousCallsCannotSlipUnderATotal(t *testing.T) {
	onBoth(t, splitRefunds, func(t *testing.T, s *apptest.Stack) {
		all := servers(s)
		for round := range 5 {
			var asked sync.WaitGroup
			asked.Add(3)
			s.Model.Respond(func(r llmtest.Request) llmtest.Step {
				if r.Last().Role != "user" {
					return llmtest.Step{Text: "Done."}
				}
				asked.Done()
				asked.Wait()
				return llmtest.Step{Calls: []llmtest.Call{{Name: "issue_refund", Arguments: fmt.Sprintf(`{"order":"B%d","amount":1900}`, round)}}}
			})
			var runs []string
			for i := range 3 {
				run, err := all[i%len(all)].Conversations.Send(t.Context(), s.Actor("customer"), conversation.Message{Agent: "support", Text: "Refund me."})
				require.NoError(t, err)
				runs = append(runs, run.ID)
			}
			var got []approval.Decision
			for _, id := range runs {
				got = append(got, s.Await(id).Calls[0].Decision)
			}
			assert.ElementsMatch(t, []approval.Decision{approval.Allowed, approval.Pending, approval.Pending}, got)
			assert.Len(t, s.Shop.Ledger(), round+1)
		}
	})
}

func TestWhatATotalCounts(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		first := s.Ask(apptest.Refund("1999.7")).Calls[0] // from before there was a total
		s.Restart(splitRefunds)

		step := s.Ask(apptest.Refund("0.1"), apptest.Refund("0.2"), apptest.Refund("0.01")).Calls
		assert.Equal(t, approval.Allowed, step[1].Decision, "2000 exactly")
		require.Equal(t, approval.Pending, step[2].Decision)
		assert.EqualValues(t, "2000.01", step[2].Total.Amount)
		assert.ElementsMatch(t, []string{first.ID, step[0].ID, step[1].ID}, step[2].Total.Calls)
		s.Decide("manager", step[2].ID, apptest.Reject("No."))
		s.Continuation(step[2].RunID)

		big := s.Ask(apptest.Refund("5000")).Calls[0]
		assert.EqualValues(t, "7000", big.Total.Amount, "without the rejected call")
		assert.EqualValues(t, "2300", s.Decide("manager", big.ID, apptest.Edit(apptest.RefundOf("300"))).Total.Amount)
		s.Continuation(big.RunID)
		assert.EqualValues(t, "2301", s.Ask(apptest.Refund("1")).Calls[0].Total.Amount, "with the edited amount")
		assert.Equal(t, approval.Allowed, s.Propose("customer", "issue_refund", `{"order":"A2","amount":2000}`).Decision)

		s.Advance(24 * time.Hour)
		assert.Equal(t, approval.Allowed, s.Ask(apptest.Refund("2000")).Calls[0].Decision)
	})
}

func TestLateEditsCannotSlipUnderATotal(t *testing.T) {
	const rules = `
rules:
  - {name: split, tools: [issue_refund], total: {per: args.order, within: 1h}, when: total > 2000, then: review}
  - {name: own, tools: [issue_refund], then: confirm}`
	onBoth(t, rules, func(t *testing.T, s *apptest.Stack) {
		first, second := s.Propose("customer", "issue_refund", apptest.RefundOf("1")), s.Propose("customer", "issue_refund", apptest.RefundOf("2"))
		s.Advance(2 * time.Hour)
		assert.Equal(t, approval.Edited, s.Decide("customer", first.ID, apptest.Edit(apptest.RefundOf("1900"))).Decision)
		second = s.Decide("customer", second.ID, apptest.Edit(apptest.RefundOf("1800")))
		require.Equal(t, approval.VerdictReview, second.Verdict)
		assert.EqualValues(t, "3700", s.Call(second.ID).Total.Amount)
	})
}

func TestANewTotalMeasuresCallsFromBeforeTheToolHadAnAmount(t *testing.T) {
	const tip = `
tools: {tip: {parameters: {type: object, properties: {sum: {type: number}}}, external: true}}
agents: {billing: {tools: [tip]}}
rules: [{name: any, tools: ["*"], then: allow}]`
	onBoth(t, tip, func(t *testing.T, s *apptest.Stack) {
		require.Empty(t, s.Propose("customer", "tip", `{"sum":1900}`).Amount)
		s.Restart(`
tools: {tip: {amount: {argument: sum}}}
rules: [{name: split, tools: [tip], total: {per: tool, within: 24h}, when: total > 2000, then: review}]`)
		second := s.Propose("customer", "tip", `{"sum":1900}`)
		require.Equal(t, "split", second.Rule)
		assert.EqualValues(t, "3800", s.Call(second.ID).Total.Amount)
	})
}

func TestFacts(t *testing.T) {
	const overlay = `
tools: {issue_refund: {editable: ["*"], facts: {url: "${SHOP_URL}/facts/{order}"}}}
rules:
  - {name: not-theirs, tools: [issue_refund], when: facts.owner != requester.id, then: block, reason: Not your order.}`
	onBoth(t, overlay, func(t *testing.T, s *apptest.Stack) {
		s.Shop.Handle("facts", func(w http.ResponseWriter, r *http.Request) {
			owner := strings.TrimPrefix(r.URL.Path, "/facts/")
			if owner == "down" {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprintf(w, `{"owner":%q}`, apptest.Email(owner))
		})
		orderOf := func(owner string) string { return fmt.Sprintf(`{"order":%q,"amount":10}`, owner) }
		ask := func(owner string) approval.Call {
			return s.Ask(llmtest.Call{Name: "issue_refund", Arguments: orderOf(owner)}).Calls[0]
		}
		assert.Equal(t, "Not your order.", ask("customer2").Reason)
		assert.NotContains(t, string(lastRequest(s).Body), "customer2@example.com")
		assert.Equal(t, approval.Blocked, ask("down").Decision)

		own := ask("customer")
		assert.JSONEq(t, `{"owner":"customer@example.com"}`, string(own.Facts))
		seen, err := s.Inbox.Call(t.Context(), s.Actor("customer"), own.ID)
		require.NoError(t, err)
		assert.Nil(t, seen.Facts)
		refused(t, approval.IsBlocked, decide(s, "manager", own.ID, apptest.Edit(orderOf("customer2"))))
		refused(t, approval.IsBlocked, decide(s, "manager", own.ID, apptest.Edit(orderOf("down"))))
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestBadArgumentsNeverRun(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		calls := []llmtest.Call{{Name: "drop_tables"}}
		for _, arguments := range []string{
			`{"order":"A1","amount":1`, `null`, `[]`, `{"order":"A1"}`, `{"order":"A1","amount":"5000"}`,
			`{"order":"A1","amount":5000,"amount":1}`, `{"order":"A1","amount":1,"Amount":5000}`,
			apptest.RefundOf("1e400"), apptest.RefundOf("2000.0000000000000001"),
			`{"amount":1,"order":"` + strings.Repeat("a", approval.MaxArguments) + `"}`,
		} {
			calls = append(calls, llmtest.Call{Name: "issue_refund", Arguments: arguments})
		}
		run := s.Ask(calls...)
		assert.Equal(t, approval.RunCompleted, run.Status)
		require.Len(t, run.Calls, len(calls))
		for i, c := range run.Calls {
			assert.Equal(t, approval.Invalid, c.Decision, c.Arguments)
			assert.NotEmpty(t, c.Reason)
			assert.Contains(t, lastRequest(s).Results()[i], c.Reason)
		}
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestDigitsAndTypesSurviveAnEdit(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		const asked = `{"id":9007199254740993,"price":500.10,"urgent":false,"tags":[1.0,"<a>"],"body":"Hi"}`
		approved := strings.Replace(asked, "Hi", "Hello", 1)
		id := s.Ask(llmtest.Call{Name: "send_email", Arguments: asked}).Calls[0].ID
		s.Decide("manager", id, apptest.Edit(approved))
		s.Finished(id)
		assert.Equal(t, []string{approved}, s.Shop.Bodies())
		events := s.Events()
		logged := events[len(events)-1].Call
		assert.EqualValues(t, asked, logged.OriginalArguments)
		assert.EqualValues(t, approved, logged.Arguments)
	})
}

func TestPendingLimitBlocksAModelsCall(t *testing.T) {
	onBoth(t, "limits: {pending_per_requester: 1}", func(t *testing.T, s *apptest.Stack) {
		calls := s.Ask(apptest.Refund("5000"), apptest.Refund("6000")).Calls
		assert.Equal(t, approval.Pending, calls[0].Decision)
		assert.Equal(t, approval.Blocked, calls[1].Decision)
		assert.Contains(t, calls[1].Reason, "pending_per_requester")
	})
}
