package inbox_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

const (
	warnedRow  = "May already have been done"
	warnedCall = "This may already have been done."
)

// doubt approves a refund, whose answer is then lost.
func doubt(s *apptest.Stack, c approval.Call) {
	s.Shop.Handle("issue_refund", apptest.Drop)
	defer s.Shop.Handle("issue_refund", nil)
	require.Equal(s.T, approval.Unknown, s.Finished(s.Decide("manager2", c.ID, apptest.Approve()).ID).Outcome)
}

func TestAWarningThatArisesLaterIsShownAndMustBeRead(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		twin, run := s.Ask(apptest.Refund("5000")).Calls[0], s.Ask(apptest.Refund("5000"))
		call, page := run.Calls[0], pagetest.PageOfCall(run.Calls[0])
		manager, customer := pagetest.SignedIn(t, s, "manager"), pagetest.SignedIn(t, s, "customer")
		assert.NotContains(t, manager.Get(page).Text(), "already have been done")
		list, open := manager.Events("/inbox/events"), manager.Events("/inbox/events?list=no&warning=none&call="+call.ID)
		editing := manager.Events("/inbox/events?list=no&editing=yes&call=" + call.ID)
		chat := customer.Events("/chat/events?conversation=" + run.ConversationID)
		list.Until("inbox-rows")
		open.Until("call-actions")
		editing.Until("edit-warning")
		chat.Until("Waiting for review")

		doubt(s, twin)
		list.Until(warnedRow)
		assert.NotContains(t, open.Until("A warning has just appeared"), `id="approve"`)
		assert.Contains(t, open.Until(warnedCall), pagetest.PageOfCall(twin))
		editing.Until(warnedCall)
		chat.Until(warnedCall)
		for _, path := range []string{pagetest.PageOfChat(run), page} {
			text := customer.Get(path).Text()
			assert.Contains(t, text, warnedCall+" A person will check that first.")
			assert.NotRegexp(t, `\b([Cc]alls?|Rule)\b`, text)
		}

		stale := manager.Post(page+"/decision", "action", "approve", "warning", "none", "reason", "Looks fine")
		assert.Equal(t, http.StatusConflict, stale.Status)
		assert.Regexp(t, warnedCall+".*a warning has just appeared.*Looks fine", stale.Text())
		assert.Equal(t, http.StatusConflict, approveEdit(manager, call, "arg.amount", "4000", "warning", "none").Status)
		require.Equal(t, approval.Pending, s.Call(call.ID).Decision)

		manager.Follow(manager.Post(page+"/decision", "action", "approve", "warning", stale.Hidden("warning")))
		assert.Equal(t, approval.Succeeded, s.Finished(call.ID).Outcome)
	})
}

func TestARestoreWarnsReviewersAndRequestersInTheirOwnWords(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	run := s.Ask(apptest.Refund("5000"), llmtest.Call{Name: "close_account"})
	_, _, err := s.Engine.DoubtCalls(t.Context())
	require.NoError(t, err)

	assert.Regexp(t, warnedRow+".*"+warnedCall+" "+approval.RestoreWarning, pagetest.SignedIn(t, s, "manager").Get("/inbox").Text())
	assert.Contains(t, pagetest.SignedIn(t, s, "auditor").Get("/audit"+pagetest.PageOfCall(run.Calls[0])).Text(), "Reviewers warned")
	for _, path := range []string{pagetest.PageOfChat(run), pagetest.PageOfCall(run.Calls[1])} {
		text := pagetest.SignedIn(t, s, "customer").Get(path).Text()
		assert.Contains(t, text, "Check whether it went through before you confirm it.")
		assert.NotContains(t, text, "database")
	}
}

func TestTheKeysDoNotPassOverAWarning(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	run := s.Ask(apptest.Refund("5000"))
	call, twin := run.Calls[0], s.Ask(apptest.Refund("5000")).Calls[0]
	s.Propose("customer2", "issue_refund", apptest.RefundOf("7000"))
	tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(call))
	tab.Press("a")
	tab.WaitText("Press Enter to approve")

	doubt(s, twin)
	tab.WaitText("A warning has just appeared")
	tab.Press(kb.Enter)
	pagetest.Inspect(tab, "warning-appears", warnedRow)
	require.Equal(t, approval.Pending, s.Call(call.ID).Decision)
	other := pagetest.VisitAs(t, s, tab.Another(), "customer", pagetest.PageOfChat(run))
	pagetest.Inspect(other, "warning-chat", warnedCall)
	other.Open(pagetest.PageOfCall(call))
	pagetest.Inspect(other, "warning-customer", warnedCall)
	pagetest.VisitAs(t, s, other, "director", "/inbox")
	pagetest.Inspect(other, "warning-list", warnedRow)
	other.Open(pagetest.PageOfCall(call) + "/edit")
	pagetest.Inspect(other, "warning-edit", warnedCall)

	tab.ClickText("Read the warning")
	waitForCall(tab, call)
	tab.Press("a")
	tab.WaitText("Press Enter to approve despite the warning")
	tab.Press(kb.Enter)
	assert.Equal(t, approval.Succeeded, s.Finished(call.ID).Outcome)
}

func TestStaffAreToldEachListOfReviewers(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `
roles: {compliance: {approve: [{tools: ["*"]}]}}
rules:
  - {name: large, tools: [issue_refund], when: args.missing > 1, then: review, reviewers: [manager]}
  - {name: abroad, tools: [issue_refund], then: review, reviewers: [compliance]}`)
	page := pagetest.PageOfCall(s.Propose("customer", "issue_refund", apptest.RefundOf("5000")))
	auditor := pagetest.SignedIn(t, s, "auditor")
	for _, path := range []string{page, "/audit" + page} {
		assert.Regexp(t, `from the role (manager, and also compliance|compliance, and also manager)`, auditor.Get(path).Text())
	}
	assert.NotContains(t, pagetest.SignedIn(t, s, "customer").Get(page).Text(), "compliance")
}
