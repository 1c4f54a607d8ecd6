package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

const manyTeams = `
tools:
  pay: {parameters: {type: object, properties: {amount: {type: number}}}, amount: {argument: amount, currency: EUR}, editable: [amount], external: true}
agents: {billing: {tools: [pay], team: "{{ args.team }}"}}
rules: [{name: counted, tools: [pay], total: {per: tool, within: 24h}, when: total > 0, then: review}]
roles: {manager: {approve: [{tools: [pay]}]}}
limits: {pending_per_requester: 0}`

func TestALargeTotalKeepsItsPartsThroughRejectionsAndEdits(t *testing.T) {
	onBoth(t, manyTeams, func(t *testing.T, s *apptest.Stack) {
		arguments := func(team int, amount string) string { return fmt.Sprintf(`{"team":"t%d","amount":%s}`, team, amount) }
		var ids []string
		for team := range 110 {
			ids = append(ids, s.Propose("customer", "pay", arguments(team, "0.1")).ID)
		}
		s.Decide("manager", ids[20], apptest.Reject("No."))
		total := s.Decide("manager", ids[40], apptest.Edit(arguments(40, "5"))).Total

		require.Equal(t, []any{approval.Amount("15.8"), 109}, []any{total.Amount, total.Count})
		slices.Reverse(ids)
		require.Equal(t, ids[:50], total.Calls)
		require.Len(t, total.OtherTeams, 101)
		require.Equal(t, approval.TeamShare{Team: "t109", Amount: "0.1", Count: 1, Calls: ids[:1]}, total.OtherTeams[0])
		require.Equal(t, approval.TeamShare{Team: "t8", Amount: "0.1", Count: 1, Calls: []string{}}, total.OtherTeams[99])
		require.Equal(t, approval.TeamShare{Amount: "0.8", Count: 8, Calls: []string{}}, total.OtherTeams[100], "the teams of the oldest calls")
	})
}

func TestACallCountsOnceWhenAVariableSpellsTheSameTotal(t *testing.T) {
	onBoth(t, manyTeams, func(t *testing.T, s *apptest.Stack) {
		const arguments = `{"team":"t1","amount":1}`
		s.Propose("customer", "pay", arguments)
		s.Env["PER"] = "tool"
		s.Reload(`rules: [{name: counted, tools: [pay], total: {per: "${PER}", within: 24h}, when: total > 0, then: review}]`)
		total := s.Decide("manager", s.Propose("customer", "pay", arguments).ID, apptest.Reject("No.")).Total
		require.Equal(t, []any{approval.Amount("2"), 2}, []any{total.Amount, total.Count})
	})
}
