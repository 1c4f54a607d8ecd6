package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

const (
	slackApp    = `notify: {slack: {bot_token: xoxb-1, app_token: xapp-1, api_url: "${SHOP_URL}/slack"}}`
	slackSwitch = "/account/notifications/slack"
)

func TestTheSlackAndEmailSwitchesAreApart(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, slackApp)
		c := pagetest.SignedIn(t, s, "manager")
		for _, step := range []struct {
			path, field, position, page string
			emailOff, slackOff          bool
		}{
			{"/account/notifications", "email", "off", "Email Off .* Slack On", true, false},
			{slackSwitch, "slack", "off", "Direct messages in Slack are off.* Email Off .* Slack Off", true, true},
			{"/account/notifications", "email", "on", "Email On .* Slack Off", false, true},
			{slackSwitch, "slack", "on", "Direct messages in Slack are on.* Email On .* Slack On", false, false},
		} {
			assert.Regexp(t, step.page, c.Follow(c.Post(step.path, step.field, step.position)).Text())
			user, err := s.DB.User(t.Context(), apptest.Email("manager"))
			require.NoError(t, err)
			assert.Equal(t, []bool{step.emailOff, step.slackOff}, []bool{user.EmailOff, user.SlackOff})
		}
	})
}

func TestTheSlackSwitchIsForThoseWhoCouldGetAMessage(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t), slackApp)
	page := func(name string) string { return pagetest.SignedIn(t, s, name).Get("/account").Body }
	for _, name := range []string{"eu", "deputy"} {
		assert.Contains(t, page(name), slackSwitch, name)
	}
	for _, name := range []string{"customer", "auditor", "admin"} {
		assert.NotContains(t, page(name), "Slack", name)
	}
	s = apptest.NewTeams(t, dbtest.SQLite(t), `notify: {slack: {webhook_url: "${SHOP_URL}/slack"}}`)
	assert.NotContains(t, page("eu"), "Slack", "a channel's webhook sends no direct messages")
}

func TestAVouchedEmailHasTodaysRolesAndLoans(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	loan := s.Lend("eu", "deputy", time.Hour)
	s.SetRoles("deputy", "auditor", "deputy")
	actor, err := s.Accounts.Vouched(t.Context(), apptest.Email("deputy"))
	require.NoError(t, err)
	assert.Equal(t, []string{"auditor", "deputy"}, actor.Roles)
	require.Len(t, actor.Loans, 1)
	assert.Equal(t, loan.ID, actor.Loans[0].ID)

	c, err := s.Engine.Decide(t.Context(), actor, s.Propose("customer", "issue_refund", apptest.RefundOn("EU-1", "3000")).ID, apptest.Approve())
	require.NoError(t, err)
	assert.Equal(t, approval.Approved, c.Decision)
}
