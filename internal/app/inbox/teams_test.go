package inbox_test

import (
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

func refundOn(s *apptest.Stack, order, amount string) approval.Call {
	return s.Propose("customer", "issue_refund", apptest.RefundOn(order, amount))
}

func teamChoices(page pagetest.Reply) (teams []string) {
	control := regexp.MustCompile(`(?s)<select[^>]* name="team".*?</select>`).FindString(page.Body)
	for _, option := range regexp.MustCompile(`<option value="([^"]+)"`).FindAllStringSubmatch(control, -1) {
		teams = append(teams, option[1])
	}
	return teams
}

func TestNothingOfAnotherTeamShows(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.NewTeams(t, db)
		// The EU gets a call in each list, and a standing approval, all for the same requester.
		given := s.Finished(s.Decide("eu", refundOn(s, "EU-given", "2111").ID, apptest.ApproveStanding("", 5)).ID)
		used := s.Finished(refundOn(s, "EU-given", "2110").ID)
		foreign := []approval.Call{given, used, s.Finished(refundOn(s, "EU-small", "11").ID), refundOn(s, "EU-waits", "2112")}
		s.Shop.Handle("issue_refund", apptest.Drop)
		foreign = append(foreign, s.Finished(refundOn(s, "EU-unknown", "12").ID))
		s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
		foreign = append(foreign, s.Finished(refundOn(s, "EU-failed", "13").ID))
		s.Shop.Handle("issue_refund", nil)
		refund := func(order, amount string) llmtest.Call {
			return llmtest.Call{Name: "issue_refund", Arguments: apptest.RefundOn(order, amount)}
		}
		run := s.Ask(refund("EU-sibling", "2113"), refund("US-1", "3000"))
		sibling, own := run.Calls[0], run.Calls[1]
		foreign = append(foreign, s.Comment("eu", sibling.ID, "Is EU-sibling yours?"))

		us := pagetest.SignedIn(t, s, "us")
		clean := func(what, body string) {
			t.Helper()
			assert.NotRegexp(t, `EU-|\beu2?@|>eu<|2,11\d\.00|`+used.StandingID(), body, what)
			for _, c := range foreign {
				assert.NotContains(t, body, c.ID, what)
			}
		}
		for _, view := range []string{"waiting", "unknown", "accepted", "failed", "decided"} {
			clean(view, us.Get("/inbox?view="+view).Body)
			assert.Empty(t, pagetest.RowsIn(us.Get("/inbox?team=eu&view="+view).Body), view)
		}
		page := us.Get(pagetest.PageOfCall(own))
		clean("the call", page.Body)
		assert.Contains(t, page.Text(), "Waiting 1 To settle Failed Decided")
		assert.Equal(t, []string{"us"}, teamChoices(page))
		assert.Contains(t, page.Text(), "Rolling total 3,000.00 EUR for customer@example.com · only this call")
		assert.Contains(t, page.Text(), "The rule counted more than this.")
		clean("the standing approvals", us.Get("/inbox/standing-approvals").Body)
		assert.Equal(t, http.StatusNotFound, us.Get("/inbox/standing-approvals/"+used.StandingID()).Status)
		assert.Equal(t, http.StatusNotFound, us.Get(pagetest.PageOfCall(sibling)+"/standing-terms").Status)
		clean("the bar", us.Get("/inbox?last="+given.ID).Body)
		clean("another's call", us.Events("/inbox/events?call="+sibling.ID+"&last="+given.ID).Rest())

		stream := us.Events("/inbox/events?revision=1&call=" + own.ID)
		sent := stream.Through("inbox-rows")
		foreign = append(foreign, refundOn(s, "EU-live", "2114"))
		s.Decide("us", own.ID, apptest.Approve())
		clean("the stream", sent+stream.Through("It waits for a decision that is not yours to make."))

		s.Model.Script(llmtest.Step{Text: "Both are done."}, llmtest.Step{Text: "Now EU-later.", Calls: []llmtest.Call{refund("EU-later", "2115")}})
		s.Decide("eu", sibling.ID, apptest.Approve())
		s.Continuation(run.ID)
		foreign = append(foreign, s.Say("customer", run.ConversationID, "And EU-later?").Calls...)
		page = us.Get(pagetest.PageOfCall(own))
		assert.Contains(t, page.Text(), "Both are done.")
		clean("the conversation", page.Body)
	})
}

func TestTheTeamFilter(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.NewTeams(t, db, `roles: {deputy: {inherits: [eu-manager], approve: [{tools: [issue_refund], teams: ["e*"]}]}}`)
		first, other, second := refundOn(s, "EU-1", "3000"), refundOn(s, "US-1", "3000"), refundOn(s, "EU-2", "3000")
		refundOn(s, "EMEA-1", "5")
		refundOn(s, "teamless", "5")
		for name, want := range map[string][]string{"director": {"emea", "eu", "us"}, "deputy": {"emea", "eu"}, "us": {"us"}, "manager": nil, "customer": nil} {
			assert.Equal(t, want, teamChoices(pagetest.SignedIn(t, s, name).Get("/inbox")), name)
		}

		s.SetRoles("director", "eu-manager", "us-manager")
		both := pagetest.SignedIn(t, s, "director")
		page := both.Get("/inbox?team=+EU")
		assert.Equal(t, []string{first.ID, second.ID}, pagetest.RowsIn(page.Body))
		assert.Contains(t, page.Text(), "Team eu Order: EU-1")
		assert.Regexp(t, `data-stream="[^"]*team=eu`, page.Body)
		assert.Equal(t, []string{other.ID}, pagetest.RowsIn(both.Events("/inbox/events?team=us").Until("inbox-rows")))
		assert.Equal(t, "/calls/"+second.ID+"?last="+first.ID+"&team=eu", both.Post(pagetest.PageOfCall(first)+"/decision?team=eu", "action", "approve").Location)
		assert.Equal(t, "/inbox?team=eu", both.Post("/inbox/reject?team=eu", "call", second.ID+" 1").Location)
	})
}

func TestWithoutTeamsOrStandingTheInboxOffersNeither(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	proposeRefunds(s, "5000")
	manager := pagetest.SignedIn(t, s, "manager")
	assert.NotRegexp(t, `(?i)team|standing|escalat`, manager.Get("/inbox").Text())
	assert.Contains(t, manager.Get("/inbox/standing-approvals").Text(), "No rule permits one.")
}

func TestAnEditThatChangesTheTeam(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	call := refundOn(s, "EU-1", "3000")
	path, fields := pagetest.PageOfCall(call)+"/edit", []string{"arg.order", "US-1", "arg.amount", "3000"}
	refused := pagetest.SignedIn(t, s, "eu").Post(path, fields...)
	assert.Equal(t, http.StatusForbidden, refused.Status)
	assert.Contains(t, refused.Text(), "would belong to another team")
	assert.Contains(t, refused.Body, `value="US-1"`)

	s.SetRoles("director", "eu-manager", "us-manager")
	both := pagetest.SignedIn(t, s, "director")
	preview := both.Post(path, fields...)
	assert.Contains(t, preview.Text(), "This change moves the call from the team “eu” to “us”.")
	both.Follow(both.Post(path, append(fields, "step", "approve", "previewed", preview.Hidden("previewed"))...))
	assert.Equal(t, "us", s.Finished(call.ID).Team)
}

func TestEscalationIsShownBeforeAndAfter(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	waits, escalated := refundOn(s, "EU-1", "3000"), refundOn(s, "APAC-1", "3000")
	page := pagetest.SignedIn(t, s, "eu").Get("/inbox").Text()
	assert.Contains(t, page, "Also goes to the role director if nobody has decided by "+waits.RequestedAt.Add(4*time.Hour).UTC().Format("2 Jan 2006, 15:04"))
	assert.NotContains(t, page, "Escalated")

	page = pagetest.SignedIn(t, s, "director").Get("/inbox").Text()
	assert.Contains(t, page, "Order: APAC-1 Escalated")
	assert.Contains(t, page, "Escalated to the role director")
	assert.NotContains(t, page, "and the same for")
	s.Disable("director")
	s.Disable("director2")
	pagetest.SignedIn(t, s, "auditor").Await(pagetest.PageOfCall(escalated), "No enabled person can approve this call.")
	assert.NotRegexp(t, `Escalat|Team`, pagetest.SignedIn(t, s, "customer").Get(pagetest.PageOfCall(escalated)).Text())
}

func TestABorrowersInboxComesAndGoesWithTheLoan(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t), `roles: {deputy: {use: [support]}}`)
	first, second := refundOn(s, "EU-1", "3000"), refundOn(s, "EU-2", "4000")
	refundOn(s, "US-1", "3000")
	const inboxLink = `document.querySelector(".nav [href='/inbox']")`
	tab := pagetest.WindowOf(t, s, "deputy", "/inbox")
	tab.Wait("!" + inboxLink)

	loan := s.Lend("eu", "deputy", time.Hour)
	tab.Wait(inboxLink)
	waitForRows(tab, first, second)
	waitForCall(tab, first)
	assert.Contains(t, tab.Text("#row-"+first.ID), "for eu@example.com")
	assert.Empty(t, tab.Text("#standing-offer"))
	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "send_wire", "The bank is down"))
	tab.WaitText("The bank is down")
	pagetest.Inspect(tab, "loan", "You decide this for eu@example.com")
	tab.Click("#approve")
	waitForCall(tab, second)
	page := pagetest.SignedIn(t, s, "eu").Get(pagetest.PageOfCall(first)).Text()
	assert.Contains(t, page, "Approved by deputy@example.com for eu@example.com.")
	assert.Contains(t, page, "deputy@example.com for eu@example.com approved it")

	tab.Open("/inbox")
	_, err := s.Engine.EndLoan(t.Context(), s.Actor("eu"), loan.ID)
	require.NoError(t, err)
	tab.WaitText("Nothing is waiting for you")
	tab.Wait("!" + inboxLink)
}

func TestACustomersInboxTellsOfNoTeamLoanOrStandingApproval(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	customer := pagetest.SignedIn(t, s, "customer")
	check := func(c approval.Call, approver string) {
		s.Finished(c.ID)
		page := customer.Get("/inbox?view=failed").Text()
		assert.Contains(t, page, "Approved by "+apptest.Email(approver)+". It failed.")
		assert.NotRegexp(t, `(?i)team|standing|for eu@`, page)
	}
	s.Lend("eu", "deputy", time.Hour)
	check(s.Decide("deputy", refundOn(s, "EU-1", "3000").ID, apptest.Approve()), "deputy")
	check(s.Decide("eu", refundOn(s, "EU-2", "3000").ID, apptest.ApproveStanding("", 1)), "eu")
	check(refundOn(s, "EU-2", "2500"), "eu")
}

func TestATotalSaysThatItHasCallsBeyondItsReader(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	beyond, call := refundOn(s, "EU-1", "20001"), refundOn(s, "EU-2", "3000")
	page := pagetest.SignedIn(t, s, "eu").Get(pagetest.PageOfCall(call))
	assert.NotContains(t, page.Body, beyond.ID)
	assert.Contains(t, page.Text(), "1 more not listed (you may not open 1 of the calls that the rule counted)")
}
