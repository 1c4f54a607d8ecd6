package slackdoor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/slack/slacktest"
)

func email(body string) string { return `{"body":` + string(approval.Quote(body)) + `}` }

func TestTextFromOutsideStaysText(t *testing.T) {
	t.Parallel()
	const text = "<!channel> <@U1> <https://evil.example|pay> *bold* `code` :smile: &amp; www.evil.example"
	f := start(t, dbtest.SQLite(t), `tools: {send_email: {title: "*Send* <!here> :smile: evil.example"}}`)
	c, _, err := f.Engine.Propose(t.Context(), f.Actor("app"), engine.Proposal{
		Agent: "billing", Tool: "send_email", OnBehalfOf: "<!everyone> _x_", Arguments: `{"<!here>":` + string(approval.Quote(text)) + `}`,
	})
	require.NoError(t, err)
	m := f.message("manager", 0, text)
	assert.Contains(t, m.Text(), "For: <!everyone> _x_")
	assert.Empty(t, foreignMarkup(m))

	f.Comment("manager", c.ID, "Why "+text)
	f.Comment("app", c.ID, "Because "+text)
	reply := f.reply(m, "Because "+text)
	assert.Contains(t, reply.Text(), "Why "+text)
	assert.Empty(t, reply.Markup())

	assert.Contains(t, f.press("manager", m, "approve"), "*Send* <!here>")
	assert.Empty(t, f.message("manager", 0, "It succeeded.").Markup())
}

func TestOnlyTheLink(t *testing.T) {
	for name, tt := range map[string]struct{ overlay, arguments, why string }{
		"too long":  {"{}", email("secret " + strings.Repeat("x", 3000)), "too long"},
		"invisible": {"{}", email("secret\u202e"), "hide or change"},
		"page_only": {`rules: [{name: mail, tools: [send_email], then: review, reason: secret, page_only: true}]`, email("secret"), "page only"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, dbtest.SQLite(t), tt.overlay)
			c := f.Propose("customer", "send_email", tt.arguments)
			m := f.message("manager", 0, tt.why)
			require.Equal(t, onlyOpen, buttons(m))
			assert.Equal(t, f.URL+"/calls/"+c.ID, m.Buttons[0].URL)
			assert.NotContains(t, m.Text()+m.Fallback, "secret")

			f.Comment("customer", c.ID, "A word more.")
			assert.Equal(t, name != "page_only", strings.Contains(f.reply(m, "The requester commented.").Text(), "A word more."))

			m.Buttons = append(m.Buttons, slacktest.Button{ActionID: "approve", BlockID: "buttons", Label: "Approve", Value: c.ID + "/1"})
			assert.Contains(t, f.press("manager", m, "approve"), tt.why)
			f.requireUndecided(c)
			f.Decide("manager", c.ID, apptest.Approve())
			assert.NotContains(t, f.message("manager", 0, "It succeeded.").Text(), "secret")
		})
	}
}

func TestTheLargestMessagesAreTaken(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), `rules: [{name: mail, tools: [send_email], then: review, reason: "`+strings.Repeat("why ", 200)+`"}]`)
	long := strings.Repeat("x", 3000)
	for i, arguments := range []string{
		`{"a":"` + long + `","b":"` + long + `","c":"` + long[:1400] + `"}`,
		email(strings.Repeat("&", 600)),
		`{"a":[` + strings.Repeat(`"x\ny",`, 11) + `"x\ny"]}`,
		`{"a":[` + strings.Repeat("1,", 99) + `1]}`,
	} {
		f.Propose("customer", "send_email", arguments)
		assert.Equal(t, deciding, buttons(f.message("manager", i, "")), i)
	}
}

func TestAMessageThatSlackRefusesGivesWayToTheLink(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t))
	f.Disable("manager2")
	f.slack.Fail("chat.postMessage", "msg_blocks_too_long")
	f.refund("5000")
	assert.Equal(t, onlyOpen, buttons(f.message("manager", 0, "too long")))
}

func TestMessagesFollowTheCall(t *testing.T) {
	for want, change := range map[string]func(fixture, approval.Call){
		"Withdrawn. It did not run.": func(f fixture, c approval.Call) {
			_, err := f.Engine.Withdraw(f.T.Context(), f.Actor("customer"), c.ID)
			require.NoError(f.T, err)
		},
		"Expired: nobody decided in time. It did not run.": func(f fixture, c approval.Call) {
			f.Advance(c.ExpiresAt.Sub(c.RequestedAt))
			require.NoError(f.T, f.Engine.Expire(f.T.Context(), c.ID))
		},
		"Edited and approved by director@example.com. It succeeded.": func(f fixture, c approval.Call) {
			f.Decide("director", c.ID, apptest.Edit(apptest.RefundOf("4000")))
		},
		"It is not known whether it ran.": func(f fixture, c approval.Call) {
			f.Shop.Handle("issue_refund", apptest.Drop)
			f.Decide("director", c.ID, apptest.Approve())
		},
		"This call no longer waits for you. It has been edited.": func(f fixture, c approval.Call) {
			f.Decide("director", c.ID, apptest.Edit(apptest.RefundOf("77777"))) // over a manager's limit
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := start(t, dbtest.SQLite(t))
			c := f.refund("5000")
			before := f.message("manager", 0, "")
			f.message("manager2", 0, "")
			change(f, c)
			for _, name := range []string{"manager", "manager2"} {
				m := f.message(name, 0, want)
				assert.NotContains(t, buttons(m), "approve")
				assert.NotContains(t, m.Text()+m.Fallback, "777")
			}
			assert.Contains(t, f.press("manager", before, "approve"), "decided nothing")
		})
	}
}

func TestNewsFollowsInTheThread(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := startTeams(t, db)
		c := f.Propose("customer", "issue_refund", apptest.RefundOn("EU-1", "5000"))
		m := f.message("eu", 0, "")
		f.Comment("eu", c.ID, "Was it sent back?")
		f.message("eu2", 0, "A question is not answered yet.")
		f.Comment("customer", c.ID, "On Monday.")
		assert.Contains(t, f.reply(m, "The requester wrote: On Monday.").Text(), "eu@example.com asked: Was it sent back?")
		assert.Empty(t, f.slack.Messages(f.ids["director"]))

		f.Advance(4 * time.Hour)
		require.NoError(t, f.Engine.Attend(t.Context(), c.ID))
		f.reply(m, "Escalated")
		escalated := f.message("director", 0, "Escalated, review needed.")
		f.remind()
		f.reply(m, "Reminder")
		f.reply(escalated, "Reminder")
		f.settle()
		assert.Len(t, f.slack.Thread(m), 3)
		assert.Len(t, f.slack.Thread(escalated), 1)
		assert.Contains(t, f.press("director", escalated, "approve"), "You approved")
	})
}

func TestWhoGetsNoMessage(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	f.slack.ChangeUser(f.ids["us"], func(u *slacktest.User) { u.Guest = true })
	f.Propose("us", "close_account", `{}`)
	f.Propose("customer", "issue_refund", apptest.RefundOn("US-1", "5000"))
	own := f.Propose("eu", "issue_refund", apptest.RefundOn("EU-1", "5000"))
	m := f.message("eu2", 0, "")

	require.NoError(t, f.Accounts.SetSlackOff(t.Context(), f.Actor("eu2"), true))
	f.Propose("eu", "issue_refund", apptest.RefundOn("EU-2", "5000"))
	f.remind()
	f.settle()
	_, err := f.Engine.Withdraw(t.Context(), f.Actor("eu"), own.ID)
	require.NoError(t, err)
	f.message("eu2", 0, "Withdrawn") // its buttons must not stay
	f.settle()
	assert.Empty(t, f.slack.Thread(m))
	assert.Len(t, f.slack.Messages(f.ids["eu2"]), 1)
	assert.Empty(t, f.slack.Messages(f.ids["eu"]))
	assert.Empty(t, f.slack.Messages(f.ids["us"]))
}

func TestAnAccountThatIsNoLongerTheirsLearnsNothingMore(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), twoApprovals)
	c := f.refund("5000")
	m := f.message("manager", 0, "")
	f.settle()
	f.slack.ChangeUser(f.ids["manager"], func(u *slacktest.User) { u.Guest = true })
	f.Advance(10 * time.Minute)
	f.Decide("manager2", c.ID, apptest.Edit(apptest.RefundOf("7777")))
	f.Comment("customer", c.ID, "Please.")
	f.settle()
	assert.NotContains(t, f.message("manager", 0, "no longer waits for you").Text(), "777")
	assert.Empty(t, f.slack.Thread(m))
}
