package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/store"
)

func TestAListFindsItsCallsAmongManyNamesAndFew(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		db, now := d.Open(t), time.Now()
		call := func(id, agent, team string, decision approval.Decision, outcome approval.Outcome, attempts int) approval.Call {
			return approval.Call{
				ID: id, Agent: agent, Team: team, Tool: "pay_" + agent, Requester: "customer", Arguments: "{}", Verdict: approval.VerdictReview,
				Decision: decision, Outcome: outcome, Attempts: attempts, RequestedAt: now, DecidedAt: now, FinishedAt: now,
			}
		}
		calls := []approval.Call{
			call("waits", "rare", "zurich", approval.Pending, approval.Waiting, 0),
			call("failed", "rare", "york", approval.Approved, approval.Failed, 1),
			call("unknown", "other", "york", approval.Edited, approval.Unknown, 1),
		}
		for i := range 1010 { // more teams than are looked up, all before zurich
			calls = append(calls, call(fmt.Sprintf("common%04d", i), "common", fmt.Sprint("team", i), approval.Pending, approval.Waiting, 0))
		}
		require.NoError(t, db.Tx(t.Context(), func(tx *store.Tx) error {
			for _, c := range calls {
				if err := tx.InsertCall(t.Context(), c); err != nil {
					return err
				}
			}
			return nil
		}))
		every := approval.Grant{Tool: "*", Agent: "*"}
		for _, c := range []struct {
			grant approval.Grant
			view  approval.View
			agent string
			want  []string
		}{
			{every, approval.ViewWaiting, "common", []string{"common0000", "common0001"}},
			{every, approval.ViewWaiting, "rare", []string{"waits"}},
			{every, approval.ViewWaiting, "other", nil},
			{every, approval.ViewDecided, "other", []string{"unknown"}},
			{every, approval.ViewFailed, "rare", []string{"failed"}},
			{every, approval.ViewFailed, "other", nil},
			{every, approval.ViewUnknown, "other", []string{"unknown"}},
			{approval.Grant{Tool: "*", Agent: "*", Team: "z*"}, approval.ViewWaiting, "", []string{"waits"}},
			{approval.Grant{Tool: "*", Agent: "*", Team: "z*"}, approval.ViewDecided, "", nil},
			{approval.Grant{Tool: "*", Agent: "*", Team: "y*"}, approval.ViewUnknown, "", []string{"unknown"}},
			{approval.Grant{Tool: "pay_r*", Agent: "*"}, approval.ViewFailed, "", []string{"failed"}},
			{approval.Grant{Tool: "pay_r*", Agent: "*"}, approval.ViewWaiting, "common", nil},
			{approval.Grant{Tool: "*", Agent: "o*"}, approval.ViewDecided, "", []string{"unknown"}},
		} {
			reader := approval.Reader{Email: "reviewer", Reviews: true, Authority: approval.Authority{Grants: []approval.Grant{c.grant}}}
			page, err := db.CallStamps(t.Context(), reader, approval.CallFilter{View: c.view, Agent: c.agent, Limit: 2}, now)
			require.NoError(t, err)
			var got []string
			for _, stamp := range page.Stamps {
				got = append(got, stamp.ID)
			}
			require.Equal(t, c.want, got, "%+v", c)
		}
	})
}
