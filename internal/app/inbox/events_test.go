package inbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestInboxStreamSendsOnlyWhatChanged(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, `rules: [{name: two, tools: [issue_refund], then: review, approvals: 2}]`)
		first := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		stream := pagetest.SignedIn(t, s, "manager").Events("/inbox/events")
		assert.Contains(t, stream.Until("inbox-rows"), "5,000.00 EUR")

		s.Propose("customer", "issue_refund", apptest.RefundOf("20001"))
		second := s.Propose("customer", "issue_refund", apptest.RefundOf("3000"))
		rows := stream.Until("inbox-rows")
		assert.Equal(t, []string{first.ID, second.ID}, pagetest.RowsIn(rows))
		assert.Contains(t, rows, "3,000.00 EUR")
		assert.NotContains(t, rows, "5,000.00 EUR")

		s.Decide("manager2", first.ID, apptest.Approve())
		assert.Contains(t, stream.Until("inbox-rows"), "1 of 2 approvals")
		s.Decide("manager2", second.ID, apptest.Reject(""))
		assert.Equal(t, []string{first.ID}, pagetest.RowsIn(stream.Until("inbox-rows")))
	})
}
