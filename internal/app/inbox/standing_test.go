package inbox_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func openStanding(s *apptest.Stack) []approval.Standing {
	open, err := s.DB.OpenStanding(s.T.Context(), s.DB.Now())
	require.NoError(s.T, err)
	return open
}

func TestGivingAStandingApprovalWithoutJavaScript(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t), `
tools: {issue_refund: {amount: {minor_units: true}}}
roles: {eu-manager: {approve: [{tools: [issue_refund], teams: [eu], up_to: 2000000}]}}`)
	call := refundOn(s, "EU-1", "3000")
	eu, path := pagetest.SignedIn(t, s, "eu"), pagetest.PageOfCall(call)+"/decision"
	page := eu.Get(pagetest.PageOfCall(call))
	assert.Contains(t, page.Text(), "and the same for this order, up to 30.00 EUR, until ")
	assert.Contains(t, page.Text(), "at most 300.00 EUR : 10 later calls to “Issue refund” of up to 30.00 EUR each, for order EU-1 and requested by customer@example.com , until ")
	give := func(upTo, uses, lasts, shown string) pagetest.Reply {
		return eu.Post(path, "action", "approve-standing", "up_to", upTo, "uses", uses, "for", lasts, "shown", shown, "reason", "As agreed")
	}

	for _, bad := range []struct{ upTo, uses, lasts, field, says string }{
		{"1,800", "3", "4h", "up_to", "1,800 could mean 1800 or 1.8"},
		{"-5", "3", "4h", "up_to", "Type an amount of zero or more"},
		{"0.005", "3", "4h", "up_to", "An amount in EUR has at most 2 decimals"},
		{"20000.01", "3", "4h", "up_to", "That is more than you may approve"},
		{"50", "101", "4h", "uses", "Type a whole number from 1 to 100"},
		{"50", "2.5", "4h", "uses", "Type a whole number"},
		{"50", "3", "8d", "for", "Choose a time of at most 7 days"},
	} {
		refused := give(bad.upTo, bad.uses, bad.lasts, page.Hidden("shown"))
		assert.Equal(t, http.StatusUnprocessableEntity, refused.Status, bad)
		assert.Regexp(t, `id="standing-`+bad.field+`-error"[^>]*>`+bad.says, refused.Body)
		for _, kept := range []string{`value="` + bad.upTo + `"`, `value="` + bad.uses + `"`, "As agreed", "Nothing was approved.", `class="offer" open`} {
			assert.Contains(t, refused.Body, kept, bad)
		}
	}
	unread := give("€ 1.800,50", " 3 ", "4h", page.Hidden("shown"))
	assert.Contains(t, unread.Text(), "Nothing is approved yet.")
	assert.Contains(t, unread.Text(), "at most 5,401.50 EUR : 3 later calls")
	assert.Contains(t, unread.Body, `value="4h" selected`)
	require.Equal(t, approval.Pending, s.Call(call.ID).Decision)

	assert.Contains(t, eu.Follow(give("€ 1.800,50", " 3 ", "4h", unread.Hidden("shown"))).Text(), "Approved, and the same for up to 3 later calls.")
	assert.Contains(t, give("€ 1.800,50", " 3 ", "4h", unread.Hidden("shown")).Text(), "You have already approved it.")
	open := openStanding(s)
	require.Len(t, open, 1)
	assert.Equal(t, []any{approval.Amount("180050"), 3, 4 * time.Hour}, []any{open[0].UpTo, open[0].Uses, open[0].Until.Sub(open[0].GivenAt)})
	assert.Equal(t, "As agreed", s.Call(call.ID).Reviews[0].Reason)

	plain := refundOn(s, "EU-2", "3000")
	shown := eu.Get(pagetest.PageOfCall(plain)).Hidden("shown")
	s.Lend("eu", "us", time.Hour)
	byLoan := pagetest.SignedIn(t, s, "us").Post(pagetest.PageOfCall(plain)+"/decision", "action", "approve-standing", "shown", shown)
	assert.Contains(t, byLoan.Text(), "A standing approval takes authority of your own")
	eu.Follow(eu.Post(pagetest.PageOfCall(plain)+"/decision", "action", "approve", "up_to", "30", "uses", "10", "for", "24h", "shown", shown))
	assert.Len(t, openStanding(s), 1, "a plain Approve gives none")
}

func TestAStandingApprovalOfAToolWithoutAnAmount(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `rules: [{name: mail, tools: [send_email], then: review, standing: {per: args.to, max: 90m}}]`)
	call := s.Propose("customer", "send_email", `{"to":"<b>@example.com"}`)
	manager := pagetest.SignedIn(t, s, "manager")
	page := manager.Get("/inbox")
	assert.Regexp(t, `and the same for this recipient, until .* at most 10 later calls .* for recipient <b>@example.com .*\(90 minutes from`, page.Text())
	assert.NotContains(t, page.Body, `name="up_to"`)
	manager.Follow(manager.Post(pagetest.PageOfCall(call)+"/decision", "action", "approve-standing", "shown", page.Hidden("shown")))
	assert.Equal(t, approval.Approved, s.Propose("customer", "send_email", `{"to":"<b>@example.com","body":"Again"}`).Decision)
}

func TestTheStandingApprovalsPages(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	eu, auditor := pagetest.SignedIn(t, s, "eu2"), pagetest.SignedIn(t, s, "auditor")
	list := eu.Get("/inbox").Link("standing-link")
	assert.Contains(t, eu.Get(list).Text(), "open “and the same for…” under Approve")
	var first approval.Call
	for i := range 26 {
		first = s.Decide("eu", refundOn(s, fmt.Sprint("EU-", 25-i), "3000").ID, apptest.ApproveStanding("", 5))
	}
	var uses []approval.Call
	for i := range 4 {
		uses = append(uses, s.Finished(refundOn(s, "EU-0", fmt.Sprint(2500+i)).ID))
	}
	own := list + "/" + uses[0].StandingID()

	page := eu.Get(list)
	assert.Equal(t, 25, strings.Count(page.Body, `/revoke"`))
	assert.Contains(t, page.Text(), "In force Team eu 4 used , 1 left")
	assert.Contains(t, page.Body, uses[3].ID)
	next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(page.Body)
	require.NotNil(t, next)
	assert.Contains(t, eu.Get(html.UnescapeString(next[1])).Text(), "for order EU-25")
	for _, path := range []string{list, own} {
		assert.Contains(t, auditor.Get(path).Text(), "4 used")
		assert.NotContains(t, auditor.Get(path).Body, "/revoke")
	}
	assert.Contains(t, eu.Get("/inbox?view=decided").Text(), "Order: EU-0 Approved Succeeded Standing approval")
	assert.Contains(t, eu.Get(pagetest.PageOfCall(uses[0])).Text(), "Approved under a standing approval by eu@example.com.")
	s.Lend("eu", "deputy", time.Hour)
	assert.NotContains(t, pagetest.SignedIn(t, s, "deputy").Get(pagetest.PageOfCall(uses[0])).Body, own, "a borrower cannot open it")

	for range 2 {
		page = eu.Follow(eu.Post(own + "/revoke"))
		assert.Contains(t, page.Text(), "Ended Team eu 4 used , 0 left")
	}
	for _, c := range append(uses, first) {
		assert.Contains(t, page.Body, pagetest.PageOfCall(c))
		assert.Contains(t, eu.Get(pagetest.PageOfCall(c)).Body, `href="`+own+`"`)
	}
	assert.NotContains(t, eu.Get(list).Body, own)
	assert.Equal(t, approval.Pending, refundOn(s, "EU-0", "2600").Decision)
}

func TestOnlyItsOwnButtonGivesAStandingApproval(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	first, second := refundOn(s, "EU-1", "3000"), refundOn(s, "EU-2", "4000")
	refundOn(s, "US-1", "3000")
	s.SetRoles("eu", "eu-manager", "us-manager")
	tab := pagetest.WindowOf(t, s, "eu", "/inbox?team=eu")
	tab.Latency(200 * time.Millisecond)
	tab.FreezeHolds()
	tab.Click("#standing-offer summary")
	tab.Type("#standing-uses", "4")
	tab.WaitText("at most 12,000.00 EUR")
	tab.Leave(func() { tab.Press(kb.Enter) })
	tab.WaitText("at most 12,000.00 EUR")
	require.Equal(t, approval.Pending, s.Call(first.ID).Decision, "Enter in a field approves nothing")
	tab.EndHolds()
	waitForCall(tab, first)
	tab.Leave(func() { tab.Press("a" + kb.Enter) })
	tab.EndHolds()
	waitForCall(tab, second)
	require.Empty(t, openStanding(s))
	assert.False(t, browser.Eval[bool](tab, `document.getElementById("standing-offer").open`))

	tab.Click("#standing-offer summary")
	tab.Wait(`document.querySelector("#give-standing:disabled")`)
	tab.EndHolds()
	tab.Type("#standing-up_to", "2,500")
	tab.WaitText("2,500 could mean")
	tab.Type("#standing-up_to", "2 500,50")
	tab.WaitText("at most 25,005.00 EUR")
	pagetest.Inspect(tab, "offer", "up to 2,500.50 EUR, until")
	tab.DoubleClick("#give-standing")
	tab.WaitText("Nothing matches")
	require.Len(t, openStanding(s), 1)
	tab.Latency(0)

	used := s.Finished(refundOn(s, "EU-2", "2500.50").ID)
	tab.Click("#standing-link")
	pagetest.Inspect(tab, "standing-list", "1 used")
	tab.DoubleClick(".card .danger")
	pagetest.Inspect(tab, "standing", "Revoked.")
	tab.Click(".lines a")
	tab.WaitText("Under a standing approval")
	assert.Equal(t, pagetest.PageOfCall(used), tab.Path())
	assert.Empty(t, openStanding(s))
}

func TestOnlyThoseWhoCouldGiveOneAreLedToStandingApprovals(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t), `roles: {deputy: {approve: [{tools: [send_email]}]}}`)
	s.Lend("eu", "deputy", time.Hour)
	for name, led := range map[string]bool{"eu": true, "auditor": true, "deputy": false, "director": false, "customer": false} {
		assert.Equal(t, led, strings.Contains(pagetest.SignedIn(t, s, name).Get("/inbox").Body, "standing-link"), name)
	}
}
