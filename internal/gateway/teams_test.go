package gateway_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

func TestAClientIsNeverSentAComment(t *testing.T) {
	s := start(t, noHold)
	c := clientOf(t, s, "customer")
	for amount, review := range map[string]engine.NewReview{
		"5000": apptest.Approve(), "6000": apptest.Reject("No."), "7000": apptest.Edit(apptest.RefundOf("2500")),
	} {
		id := c.refund(amount).ID
		heard := func() string {
			return c.post(toolCall("wait_for_approval", fmt.Sprintf(`{"call_id":%q}`, id))).body + c.post(toolCall("issue_refund", apptest.RefundOf(amount))).body
		}
		s.Comment("manager", id, "Between us: why?")
		all := heard()
		s.Comment("customer", id, "Between us: it broke.")
		all += heard()
		s.Decide("manager", id, review)
		all += heard()
		assert.Regexp(t, `(?s)"pending".*"(approved|rejected|edited)"`, all)
		assert.NotContains(t, all, "Between us")
	}
}

func TestACallUnderAStandingApprovalGetsItsResultAtOnce(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t), noHold)
	c := clientOf(t, s, "customer")
	first := c.call("issue_refund", apptest.RefundOn("EU-1", "3000"))
	s.Decide("eu", first.ID, apptest.ApproveStanding("3000", 2))
	byAPerson := c.wait(first.ID)

	covered := c.call("issue_refund", apptest.RefundOn("EU-1", "2500"))
	assert.Equal(t, answer{Text: byAPerson.Text, ID: covered.ID, URL: covered.URL, Decision: approval.Approved, Outcome: approval.Succeeded}, covered)

	retried := c.call("issue_refund", apptest.RefundOn("EU-1", "2500"))
	assert.Equal(t, covered.ID, retried.ID, "a retry joins it, as it would after a person's approval")
	assert.Len(t, s.Shop.Ledger(), 2)
}
