package chat_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

func refundInTheEU(amount string) llmtest.Call {
	return llmtest.Call{Name: "issue_refund", Arguments: apptest.RefundOn("EU-1", amount)}
}

// shownOf returns the markup that the customer gets about a call: both pages, and what their streams begin with.
func shownOf(customer *pagetest.Client, c approval.Call) string {
	chat, own := customer.Events("/chat/events?conversation="+c.ConversationID), customer.Events("/chat/events?request="+c.ID)
	defer chat.Close()
	defer own.Close()
	return customer.Get("/chat/"+c.ConversationID).Body + customer.Get(pagetest.PageOfCall(c)).Body +
		chat.Through(`id="waiting-link"`) + own.Through(`id="own-record"`)
}

const howStaffWork = `(?i)standing|\bloan|\blen[dt]|delegat|\bteam|escalat|director|eu2@`

func TestACardUnderAStandingApprovalIsThatOfAnyApproval(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	customer := pagetest.SignedIn(t, s, "customer")
	first := s.Ask(refundInTheEU("3000")).Calls[0]
	s.Decide("eu", first.ID, apptest.ApproveStanding("3000", 1))
	s.Continuation(first.RunID)
	second := s.Ask(refundInTheEU("3000")).Calls[0]
	require.NotEmpty(t, s.Call(second.ID).StandingID())

	card := func(c approval.Call) string {
		markup := regexp.MustCompile(`(?s)<section id="status-.*?</section>`).FindString(customer.Get("/chat/" + c.ConversationID).Body)
		return regexp.MustCompile(c.ID).ReplaceAllString(markup, "ID")
	}
	assert.Contains(t, card(second), "Approved. It succeeded.")
	assert.Equal(t, card(first), card(second))
	assert.NotRegexp(t, howStaffWork, shownOf(customer, first)+shownOf(customer, second))
}

func TestACustomerIsNotToldOfLoansOrEscalation(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	customer := pagetest.SignedIn(t, s, "customer")
	run := s.Ask(refundInTheEU("3000"), llmtest.Call{Name: "close_account"})
	call := run.Calls[0]
	s.Advance(5 * time.Hour)
	require.NoError(t, s.Engine.Attend(t.Context(), call.ID))
	require.NotZero(t, s.Call(call.ID).EscalatedAt)
	s.Lend("eu2", "deputy", time.Hour)
	s.Comment("deputy", call.ID, "Why?")
	assert.NotRegexp(t, howStaffWork, shownOf(customer, call))

	s.Decide("deputy", call.ID, apptest.Approve())
	assert.NotRegexp(t, howStaffWork, shownOf(customer, call))

	// The lender's authority is gone by the time that it would run.
	s.Disable("eu2")
	s.Decide("customer", run.Calls[1].ID, apptest.Approve())
	s.Continuation(run.ID)
	shown := shownOf(customer, call)
	assert.Contains(t, shown, "may no longer do so")
	assert.NotRegexp(t, howStaffWork, shown)
}
