package notify_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func TestAProfileIsInNoEmailOrPost(t *testing.T) {
	t.Parallel()
	slack := newIncomingWebhook(t)
	mailing, posting := startWithMail(t, dbtest.SQLite(t)), slack.start(t, dbtest.SQLite(t))
	for _, f := range []fixture{mailing.fixture, posting} {
		f.ProposeWith(approval.Profile{"tier": "zq-private"}, "issue_refund", apptest.RefundOf("5000"))
	}
	posting.settle()
	require.Len(t, slack.all(), 1)
	mail := mailing.delivered()["manager"]
	for _, text := range []string{mail.Text, mail.HTML, slack.all()[0].Raw} {
		assert.Contains(t, text, apptest.AppUser)
		assert.NotContains(t, text, "zq-private")
	}
}
