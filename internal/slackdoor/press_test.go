package slackdoor_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/slack/slacktest"
)

const twoApprovals = `rules: [{name: two, tools: [issue_refund], then: review, approvals: 2}]`

func TestApproveRunsWhatWasShown(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := start(t, db)
		release := f.Shop.Hold("issue_refund")
		run := f.Ask(apptest.Refund("5000.50"))
		c := run.Calls[0]
		m := f.message("manager", 0, "Review needed")
		for _, words := range []string{"Issue refund, 5,000.50 EUR", "For: customer@example.com", "Refunds over 2000 need review.", "Order: A1", "Amount: 5000.50 EUR"} {
			assert.Contains(t, m.Text(), words)
		}
		assert.Contains(t, m.Text(), fmt.Sprintf("<!date^%d^", c.ExpiresAt.Unix()))
		require.Equal(t, deciding, buttons(m))
		assert.Equal(t, f.URL+"/calls/"+c.ID, m.Buttons[2].URL)
		f.message("manager2", 0, "Review needed")

		f.slack.Press(f.ids["manager"], m, "open")
		assert.Equal(t, "You approved Issue refund, 5,000.50 EUR.", f.press("manager", m, "approve"))
		assert.Equal(t, onlyOpen, buttons(f.message("manager2", 0, "Approved by manager@example.com. It is running.")))
		release()
		assert.Equal(t, approval.RunCompleted, f.Continuation(run.ID).Status)
		for _, name := range []string{"manager", "manager2"} {
			assert.Contains(t, f.message(name, 0, "Approved by manager@example.com. It succeeded.").Text(), "Order: A1")
		}
		assert.Equal(t, []string{apptest.RefundOf("5000.50")}, f.Shop.Bodies())
		review := f.Call(c.ID).Reviews[0]
		assert.Equal(t, []string{"manager@example.com", "manager", "slack"}, []string{review.Reviewer, review.Role, string(review.Channel)})

		_, err := f.Engine.Correct(t.Context(), f.Actor("manager2"), c.ID, apptest.Found(approval.Failed, "The bank sent it back."))
		require.NoError(t, err)
		f.message("manager", 0, "It failed.")
		f.settle()
		assert.Len(t, f.slack.Messages(f.ids["manager"]), 1)
		assert.Empty(t, f.slack.Messages(f.ids["customer"]))
	})
}

func TestRejectAsksForTheReason(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := start(t, db)
		c := f.refund("5000")
		late := f.openDialog("manager2", f.message("manager2", 0, ""))
		dialog := f.openDialog("manager", f.message("manager", 0, ""))
		assert.Contains(t, dialog.Text(), "Issue refund, 5,000.00 EUR")
		f.requireUndecided(c)

		const reason = "Ask <!channel> & *finance*"
		assert.Equal(t, "You rejected Issue refund, 5,000.00 EUR.", f.submit("manager", dialog, " "+reason+"\n"))
		m := f.message("manager2", 0, "Rejected by manager@example.com. It did not run.")
		assert.Contains(t, m.Text(), reason)
		assert.Empty(t, m.Markup())

		answer := f.submit("manager2", late, "Took me a while to write.")
		assert.Contains(t, answer, "already rejected by manager@example.com")
		assert.Contains(t, answer, "Took me a while to write.")
		reviews := f.Call(c.ID).Reviews
		require.Len(t, reviews, 1)
		assert.Equal(t, []string{reason, "slack"}, []string{reviews[0].Reason, string(reviews[0].Channel)})
		assert.Empty(t, f.Shop.Ledger())
	})
}

func TestOnlyTheEntitledDecide(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t))
	c := f.refund("5000")
	m := f.message("manager", 0, "")
	dialog := f.openDialog("manager2", f.message("manager2", 0, ""))
	f.settle()
	f.SetRoles("manager2", "customer")
	f.Disable("director2")

	const notMember, noAccount, unseen = "Only a full member", "No enabled account", "you may not see it"
	director := apptest.Email("director")
	for name, tt := range map[string]struct {
		user slacktest.User
		want string
	}{
		"guest":             {slacktest.User{Email: director, Guest: true}, notMember},
		"one channel guest": {slacktest.User{Email: director, SingleChannelGuest: true}, notMember},
		"other workspace":   {slacktest.User{Email: director, TeamID: "T0OTHER"}, notMember},
		"sister workspace":  {slacktest.User{Email: director, TeamID: "T0OTHER", GridTeams: []string{"T0OTHER"}}, notMember},
		"stranger":          {slacktest.User{Email: director, Stranger: true}, notMember},
		"deactivated":       {slacktest.User{Email: director, Deleted: true}, notMember},
		"bot":               {slacktest.User{Email: director, Bot: true}, notMember},
		"no account":        {slacktest.User{Email: "nobody@example.com"}, noAccount},
		"no email":          {slacktest.User{}, noAccount},
		"disabled":          {slacktest.User{Email: apptest.Email("director2")}, noAccount},
		"administrator":     {slacktest.User{Email: apptest.Email("admin")}, unseen},
		"auditor":           {slacktest.User{Email: apptest.Email("auditor")}, "None of your roles"},
		"customer":          {want: "Nobody reviews their own request"},
		"manager2":          {want: unseen},
	} {
		if f.ids[name] == "" {
			f.ids[name] = f.slack.AddUser(tt.user).ID
		}
		for _, button := range []string{"approve", "reject"} {
			answer := f.press(name, m, button)
			assert.Contains(t, answer, "This press decided nothing.", name)
			assert.Contains(t, answer, tt.want, name)
		}
	}
	assert.Contains(t, f.submit("manager2", dialog, "No."), unseen)
	f.requireUndecided(c)
	assert.NotContains(t, f.message("manager2", 0, "no longer waits for you").Text(), "5000")

	f.ids["director"] = f.slack.AddUser(slacktest.User{Email: "Director@Example.com", TeamID: "T0OTHER", GridTeams: []string{"T0OTHER", slacktest.TeamID}}).ID
	assert.Contains(t, f.press("director", m, "approve"), "You approved")
	assert.Equal(t, director, f.Finished(c.ID).Reviews[0].Reviewer, "whoever pressed, not whose message it is")
}

func TestAPressCountsOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := start(t, db, twoApprovals)
		c := f.refund("5000")
		m, other := f.message("manager", 0, "0 of 2"), f.message("manager2", 0, "")

		f.SetRoles("manager", "customer")
		var refused slacktest.Interaction
		f.answerTo("manager", func() { refused = f.slack.Press(f.ids["manager"], m, "approve") })
		f.SetRoles("manager", "manager")
		assert.Contains(t, f.answerTo("manager", func() { f.slack.Redeliver(refused) }), "only the first counts")
		f.requireUndecided(c)

		assert.Contains(t, f.press("manager", m, "approve"), "needs someone else's approval too")
		assert.Contains(t, f.press("manager", m, "approve"), "already approved by you")
		assert.Equal(t, onlyOpen, buttons(f.message("manager", 0, "It has your approval")))
		assert.Equal(t, deciding, buttons(f.message("manager2", 0, "Approved so far by manager@example.com")))

		var presses sync.WaitGroup
		for range 4 {
			presses.Go(func() { f.slack.Press(f.ids["manager2"], other, "approve") })
		}
		presses.Wait()
		apptest.Eventually(t, "each is answered", func() bool { return len(f.slack.Answers(f.ids["manager2"])) == 4 })
		assert.Len(t, f.Finished(c.ID).Reviews, 2)
		assert.Len(t, f.Shop.Ledger(), 1)
	})
}

func TestAButtonDecidesOnlyItsRevision(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), twoApprovals)
	c := f.refund("5000")
	stale := f.message("manager", 0, "Amount: 5000 EUR")
	assert.False(t, stale.Buttons[0].Confirm)
	dialog := f.openDialog("manager", stale)
	f.Decide("manager2", c.ID, apptest.Edit(apptest.RefundOf("9000")))

	const edited = "edited by manager2@example.com and is at revision 2"
	assert.Contains(t, f.press("manager", stale, "approve"), edited)
	assert.Contains(t, f.press("manager", stale, "reject"), edited)
	assert.Contains(t, f.submit("manager", dialog, ""), edited)
	assert.Len(t, f.Call(c.ID).Reviews, 1)

	m := f.message("manager", 0, "Amount: 9000 EUR")
	assert.Contains(t, m.Text(), "Edited by manager2@example.com")
	assert.True(t, m.Buttons[0].Confirm)
	f.reply(m, "needs approval again")
	f.press("manager", m, "approve")
	f.message("manager2", 0, "Edited and approved by manager2@example.com and manager@example.com. It succeeded.")
	assert.Equal(t, []string{apptest.RefundOf("9000")}, f.Shop.Bodies())
}

func TestAPressIsTestedAgain(t *testing.T) {
	const pageOnly = "on its page only"
	for name, tt := range map[string]struct {
		change func(fixture)
		want   string
	}{
		"the rule became page_only": {func(f fixture) {
			f.Reload(`rules: [{name: large, tools: [issue_refund], then: review, page_only: true}]`)
		}, pageOnly},
		"another rule holds it today": {func(f fixture) {
			f.Reload(`rules: [{name: new, tools: [issue_refund], then: review, page_only: true}]`)
		}, pageOnly},
		"a twin came into doubt": {func(f fixture) {
			_, err := f.Engine.Correct(f.T.Context(), f.Actor("director"), f.first().ID, apptest.Found(approval.Failed, "Not in the bank's list."))
			require.NoError(f.T, err)
		}, "carries a warning"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, dbtest.SQLite(t))
			first := f.refund("5000")
			f.message("manager", 0, "")
			f.Finished(f.Decide("director", first.ID, apptest.Approve()).ID)
			c := f.refund("5000")
			m := f.message("manager", 1, "")
			dialog := f.openDialog("manager", m)

			tt.change(f)
			assert.Contains(t, f.press("manager", m, "approve"), tt.want)
			assert.Contains(t, f.press("manager", m, "reject"), tt.want)
			assert.Contains(t, f.submit("manager", dialog, ""), tt.want)
			assert.Empty(t, f.Call(c.ID).Reviews)
			assert.Equal(t, onlyOpen, buttons(f.message("manager", 1, tt.want)))
			f.Finished(f.Decide("manager", c.ID, apptest.Approve()).ID)
		})
	}
}

func (f fixture) first() approval.Call {
	page, err := f.Calls("auditor", approval.CallFilter{})
	require.NoError(f.T, err)
	return page.Calls[len(page.Calls)-1]
}

const (
	overTotal = "\n  - {name: much, tools: [issue_refund], total: {per: requester.id, within: 24h}, when: total > 8000, then: review, page_only: true}"
	anyRefund = "\n  - {name: any, tools: [issue_refund], then: review}"
)

func TestARenamedRuleStaysPageOnly(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), "rules:"+overTotal+anyRefund)
	f.refund("5000")
	f.message("manager", 0, "Amount: 5000")
	c := f.refund("6000")
	f.message("manager", 1, "on its page only")
	f.Reload("rules:" + strings.Replace(overTotal, "much", "renamed", 1) + anyRefund)
	f.Decide("director", c.ID, apptest.Reject("No."))
	assert.NotContains(t, f.message("manager", 1, "Rejected").Text(), "000")
}

func TestTodaysRuleIsFoundWithItsTotal(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), "rules:"+anyRefund)
	f.Finished(f.Decide("director", f.refund("5000").ID, apptest.Approve()).ID)
	f.settle()
	earlier := len(f.slack.Messages(f.ids["manager"]))
	c := f.refund("6000")
	m := f.message("manager", earlier, "Amount: 6000")
	f.Reload("rules:" + overTotal + anyRefund)
	assert.Contains(t, f.press("manager", m, "approve"), "on its page only")
	assert.Empty(t, f.Call(c.ID).Reviews)
}

func TestSlowLookupsDelayNoAcknowledgementOrDialog(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t))
	c := f.refund("5000")
	m := f.message("manager", 0, "")
	release := f.slack.Stall("users.info")
	dialog := f.openDialog("manager", m)
	assert.NotContains(t, dialog.Text(), "5,000", "nobody has been found entitled to see that")
	assert.True(t, f.slack.Submit(f.ids["manager"], dialog, "No.").Acked)
	f.requireUndecided(c)
	assert.Contains(t, f.answerTo("manager", release), "You rejected")
}

func TestAFailedLookupDecidesNothing(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t))
	c := f.refund("5000")
	m := f.message("manager", 0, "")
	f.slack.Fail("users.info", "internal_error")
	assert.Contains(t, f.press("manager", m, "approve"), "Press again")
	f.requireUndecided(c)
	assert.Contains(t, f.press("manager", m, "approve"), "You approved")
}

func TestABorrowerDecidesForTheLender(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	c := f.Propose("customer", "issue_refund", apptest.RefundOn("EU-1", "5000"))
	f.message("eu", 0, "Team: eu")
	f.Lend("eu", "deputy", time.Hour)
	f.press("deputy", f.message("deputy", 0, "You decide for: eu@example.com"), "approve")
	f.message("eu2", 0, "Approved by deputy@example.com for eu@example.com.")
	assert.Equal(t, "eu@example.com", f.Finished(c.ID).Reviews[0].For)
	f.settle()
	assert.Empty(t, f.slack.Messages(f.ids["us"]))
}

func TestASecondLoanBringsTheButtonsBack(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	loan := f.Lend("eu", "deputy", time.Hour)
	f.Propose("customer", "issue_refund", apptest.RefundOn("EU-1", "5000"))
	m := f.message("deputy", 0, "")
	_, err := f.Engine.EndLoan(t.Context(), f.Actor("eu"), loan.ID)
	require.NoError(t, err)
	assert.Contains(t, f.press("deputy", m, "approve"), "decided nothing")
	f.message("deputy", 0, "no longer waits for you")

	f.Lend("eu2", "deputy", time.Hour)
	f.reply(m, "waits for your review")
	assert.Contains(t, f.press("deputy", f.message("deputy", 0, "You decide for: eu2@example.com"), "approve"), "You approved")
}
