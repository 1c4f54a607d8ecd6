package demo_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/browser"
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

// teamsTour follows the manual's table.
func teamsTour(t *testing.T, v visit) {
	customer := signIn(browser.New(t, v.URL), "Sample customer", "/chat")
	say := func(suggestion, answer string) (callID string) {
		customer.Open("/chat")
		suggest(customer, suggestion)
		customer.WaitText(answer)
		return strings.TrimPrefix(browser.Eval[string](customer, `document.querySelector(".status-card").id`), "status-")
	}
	refund := say("Refund 2100 on order 1001", "Waiting for review.")
	us := signIn(customer.Another(), "Sample US manager", "/inbox")
	us.WaitText("16,500.00 EUR")
	assert.NotContains(t, us.Text("main"), "2,100.00 EUR")

	eu := signIn(customer.Another(), "Sample EU manager", "/inbox")
	eu.Open("/account")
	eu.Choose(`#away [name="to"]`, "manager-us@example.com")
	eu.Choose(`#away [name="until"]`, time.Now().AddDate(0, 0, 2).Format(time.DateOnly))
	eu.Leave(func() { eu.ClickText("Lend") })
	us.WaitText("2,100.00 EUR")

	eu.Open("/calls/" + refund)
	eu.ClickText("Ask")
	eu.Type("#comment-form textarea", "Which part is broken?")
	eu.ClickText("Send question")
	customer.WaitText("Which part is broken?")
	customer.Type("#answer-"+refund, "The boiler.")
	customer.Leave(func() { customer.ClickText("Send answer") })
	eu.WaitText("The boiler.")

	eu.Click("#standing-offer summary")
	eu.Leave(func() { eu.ClickText("Approve this and later calls") })
	customer.WaitText("I've refunded 2,100.00 EUR on order 1001.")
	again, err := v.DB.Call(t.Context(), say("Refund 2100 on order 1001", "Approved. It succeeded."))
	require.NoError(t, err)
	assert.NotEmpty(t, again.StandingID())
	eu.ClickText("Standing approvals")
	eu.WaitText("Issue refund for order 1001")

	address, err := v.DB.Call(t.Context(), say("Deliver order 1004 to 9 Example Road", "Waiting for review."))
	require.NoError(t, err)
	assert.WithinDuration(t, address.RequestedAt.Add(30*time.Second), address.EscalatesAt, time.Millisecond)
}
