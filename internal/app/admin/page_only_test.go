package admin_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestPageOnlyIsShownAndLoggedAndLeavesThePageAndTheAPIAlone(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	admin := pagetest.SignedIn(t, s, "admin")
	assert.NotContains(t, admin.Get("/admin/rules").Text(), "Slack")

	s.Reload(`rules: [{name: large, tools: [issue_refund], then: review, approvals: 2, page_only: true}]`)
	assert.Contains(t, admin.Get("/admin/rules").Text(), "2 approvals Slack gets only the link, and no buttons.")
	log, err := s.Client("auditor").Export(t.Context(), url.Values{"format": {"access"}})
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(log), `""page_only"":true`))

	c := s.Propose("customer", "issue_refund", apptest.RefundOf("3000"))
	pagetest.SignedIn(t, s, "manager").Post(pagetest.PageOfCall(c)+"/decision", "action", "approve", "revision", "1")
	c, err = s.Client("manager2").Decide(t.Context(), c.ID, apptest.Approve())
	require.NoError(t, err)
	assert.Equal(t, approval.Approved, c.Decision)
}
