package gateway_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

func TestRepeatJoinsAHeldCall(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, noHold, `agents: {sales: {tools: [issue_refund]}}`)
		c := clientOf(t, s, "customer")
		joins := func(first, repeat answer) answer {
			t.Helper()
			assert.Equal(t, []any{first.ID, true}, []any{repeat.ID, repeat.Joined})
			assert.Contains(t, repeat.Text, "joined the earlier call "+first.ID)
			return repeat
		}

		first := together(t, c)
		joins(first, c.call("issue_refund", `{"amount": 5e3, "order": "\u00411"}`))
		joins(first, clientOf(t, s, "customer").refund("5000"))

		_, _, err := s.Engine.Propose(t.Context(), s.Actor("app"), engine.Proposal{
			Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOf("7000"), OnBehalfOf: apptest.Email("customer"),
		})
		require.NoError(t, err)
		s.Ask(apptest.Refund("8000"))
		for name, other := range map[string]answer{
			"other value":      c.refund("5000.01"),
			"other user":       clientOf(t, s, "customer2").refund("5000"),
			"other agent":      client{t, s.URL + "/mcp/sales", c.token}.refund("5000"),
			"an application's": c.refund("7000"),
			"the chat's":       c.refund("8000"),
		} {
			assert.Equal(t, []any{approval.Pending, false}, []any{other.Decision, other.Joined}, name)
		}
		assert.Equal(t, approval.Invalid, c.call("issue_refund", `{"order":"A1","amount":1,"amount":5000}`).Decision)

		rejected := c.refund("6000")
		s.Decide("manager", rejected.ID, apptest.Reject("No."))
		assert.Equal(t, approval.Rejected, joins(rejected, c.refund("6000")).Decision)

		s.Advance(time.Hour)
		joins(first, c.refund("5000"))
		s.Decide("manager", first.ID, apptest.Edit(apptest.RefundOf("1800")))
		assert.Equal(t, approval.Succeeded, joins(first, c.refund("5000")).Outcome)
		s.Advance(4 * time.Minute)
		assert.Contains(t, joins(first, c.refund("5000")).Text, "A reviewer changed this call")
		s.Advance(time.Minute)
		second := c.refund("5000")
		assert.Equal(t, []any{approval.Pending, false}, []any{second.Decision, second.Joined})
		joins(second, c.refund("5000"))
		assert.Equal(t, []string{apptest.RefundOf("1800")}, s.Shop.Bodies())

		assert.NotEqual(t, c.refund("5").ID, c.refund("5").ID, "allowed calls never join")
		assert.Len(t, s.Shop.Ledger(), 3)
	})
}

// together sends one held refund many times at once, through the clients in
// turn, and returns the answer of the only one that made a call.
func together(t *testing.T, clients ...client) answer {
	t.Helper()
	var waits []func() answer
	for i := range 16 {
		waits = append(waits, clients[i%len(clients)].begin("issue_refund", apptest.RefundOf("5000")))
	}
	var made []answer
	ids := map[string]bool{}
	for _, wait := range waits {
		a := wait()
		if ids[a.ID] = true; !a.Joined {
			made = append(made, a)
		}
	}
	require.Len(t, made, 1)
	require.Len(t, ids, 1)
	return made[0]
}

func TestRepeatJoinsEvenIfTheRulesWouldNowAllowIt(t *testing.T) {
	s := start(t, noHold)
	c := clientOf(t, s, "customer")
	held := c.refund("5000")
	s.Restart(`rules: [{name: all, tools: ["*"], then: allow}]`)
	repeat := c.refund("5000")
	assert.Equal(t, []any{held.ID, approval.Pending}, []any{repeat.ID, repeat.Decision})
	assert.Empty(t, s.Shop.Ledger())
}

func TestReplicasShareTheirCalls(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.Postgres(t), noHold)
	one, two := clientOf(t, s, "customer"), clientOf(t, s.Replica(), "customer")
	held := together(t, one, two)

	s.Restart(longHold)
	waiting, repeating := one.begin("wait_for_approval", `{"call_id":"`+held.ID+`"}`), one.begin("issue_refund", apptest.RefundOf("5000"))
	assert.Equal(t, approval.Pending, two.wait(held.ID).Decision)
	s.Replica().Decide("manager", held.ID, apptest.Approve())
	for _, a := range []answer{waiting(), repeating(), two.wait(held.ID)} {
		assert.Equal(t, []any{held.ID, approval.Succeeded}, []any{a.ID, a.Outcome})
	}
	assert.Len(t, s.Shop.Ledger(), 1)
}

func TestRepeatOfAnAllowedCallNeverRunsBesideOrAfterOneInDoubt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, noHold)
		c, release := clientOf(t, s, "customer"), s.Shop.Hold("issue_refund")
		defer release()
		first := c.begin("issue_refund", apptest.RefundOf("100"))
		apptest.Eventually(t, "the tool is at work", func() bool { return len(s.Shop.Ledger()) == 1 })
		repeat, joined, err := s.Engine.Propose(t.Context(), s.Actor("customer"),
			engine.Proposal{Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOf("100"), Join: true})
		require.NoError(t, err)
		release()
		assert.Equal(t, []any{first().ID, true}, []any{repeat.ID, joined})

		again := c.refund("100")
		assert.Equal(t, []any{approval.Succeeded, false}, []any{again.Outcome, again.Joined}, "after a known outcome it is a new call")

		s.Shop.Handle("issue_refund", apptest.Drop)
		require.Equal(t, approval.Unknown, c.refund("100").Outcome)
		assert.Equal(t, approval.Pending, c.refund("100").Decision)
		assert.Len(t, s.Shop.Ledger(), 3)
	})
}
