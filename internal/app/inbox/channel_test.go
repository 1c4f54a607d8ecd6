package inbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestEveryReviewByASessionHasTheChannelPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	manager := pagetest.SignedIn(t, s, "manager")
	calls := append(proposeRefunds(s, "3000", "4000", "5000", "6000"), s.Propose("customer", "close_account", `{}`))
	manager.Post(pagetest.PageOfCall(calls[0])+"/decision", "action", "approve", "revision", "1", "channel", "slack")
	approveEdit(manager, calls[1], "revision", "1", "arg.amount", "2500")
	manager.Post("/inbox/reject", "call", calls[2].ID+" 1", "call", calls[3].ID+" 1", "reason", "No.")
	pagetest.SignedIn(t, s, "customer").Post(pagetest.PageOfCall(calls[4])+"/decision", "action", "approve", "revision", "1")
	for i, c := range calls {
		reviews := s.Call(c.ID).Reviews
		require.Len(t, reviews, 1, i)
		assert.Equal(t, approval.ChannelPage, reviews[0].Channel, i)
	}
}

func TestOnlyStaffAreToldWhereAReviewWasMade(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `rules: [{name: large, tools: [issue_refund], then: review, approvals: 3}]`)
	c := proposeRefunds(s, "3000")[0]
	inSlack := s.Actor("manager")
	inSlack.Channel = approval.ChannelSlack
	_, err := s.Engine.Decide(t.Context(), inSlack, c.ID, apptest.Approve())
	require.NoError(t, err)
	_, err = s.Client("manager2").Decide(t.Context(), c.ID, apptest.Approve())
	require.NoError(t, err)
	s.Finished(s.Decide("director", c.ID, apptest.Approve()).ID)

	auditor := pagetest.SignedIn(t, s, "auditor")
	for path, lines := range map[string][]string{
		pagetest.PageOfCall(c): {"manager@example.com approved it in Slack, as manager", "manager2@example.com approved it through the API, as manager", "director@example.com approved it, as"},
		"/audit/calls/" + c.ID: {"by manager@example.com as manager in Slack", "by manager2@example.com as manager through the API"},
		"/audit":               {"Reviewed by manager@example.com in Slack", "Reviewed by manager2@example.com through the API"},
	} {
		page := auditor.Get(path).Text()
		for _, line := range lines {
			assert.Contains(t, page, line)
		}
	}
	own := pagetest.SignedIn(t, s, "customer").Get(pagetest.PageOfCall(c)).Text()
	assert.Contains(t, own, "manager@example.com")
	assert.NotRegexp(t, "Slack|API", own)
}
