package demo_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// waitingFor returns the tool and team of each of the pending calls that a user sees.
func (v visit) waitingFor(name string) (calls []string) {
	page, err := v.as(name).Calls(v.t.Context(), url.Values{"decision": {"pending"}})
	require.NoError(v.t, err)
	for _, c := range page.Calls {
		calls = append(calls, c.Tool+" "+c.Team)
	}
	return calls
}

func teamsHistory(t *testing.T, v visit) {
	all := []string{"issue_refund eu", "issue_refund us", "change_address us", "send_email "}
	for name, want := range map[string][]string{
		"manager": all, "director": all, "manager-eu": all[:3], "manager-us": all[1:3], "duty-lead": all[2:3],
	} {
		assert.ElementsMatch(t, want, v.waitingFor(name), name)
	}

	page, err := v.as("auditor").Calls(t.Context(), url.Values{"limit": {"100"}})
	require.NoError(t, err)
	var shown []string
	for _, c := range page.Calls {
		for feature, has := range map[string]bool{
			"loan": c.ByLoan(), "standing approval": c.StandingID() != "", "question": len(c.Comments) == 2, "escalation": !c.EscalatedAt.IsZero(),
		} {
			if has {
				shown = append(shown, string(c.Decision)+" "+feature)
			}
		}
	}
	assert.Subset(t, shown, []string{
		"approved loan", "approved standing approval", "approved question", "approved escalation", "pending question", "pending escalation",
	})
}
