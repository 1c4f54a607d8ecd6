package audit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func TestErasedCallsStayOutOfTotalsAfterARestart(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, `
rules:
  - {name: many, tools: [issue_refund], total: {per: tool, within: 24h}, when: count > 1, then: review}
  - {name: routine, tools: [issue_refund], then: allow}`)
		s.Finished(s.Propose("customer2", "issue_refund", apptest.RefundOf("5")).ID)
		_, err := s.Audit.Erase(t.Context(), apptest.Email("customer2"))
		require.NoError(t, err)
		s.Restart()
		assert.Equal(t, approval.Allowed, s.Propose("customer", "issue_refund", apptest.RefundOf("6")).Decision)
		assert.Equal(t, approval.Pending, s.Propose("customer", "issue_refund", apptest.RefundOf("7")).Decision)
	})
}
