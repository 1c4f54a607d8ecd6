package notify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

const noEscalation = `rules: [{name: large, tools: [issue_refund], then: review, reviewers: [eu-manager, us-manager]}]`

func startTeams(t *testing.T, db dbtest.Database, overlays ...string) mailFixture {
	server, log := newMailServer(t, listen(t), nil), &overheard{TB: t}
	s := apptest.NewTeams(log, db, append(overlays, emailConfig("smtp", smtpPassword, server.Addr))...)
	return mailFixture{fixture{s, db.Raw(t), log}, server}
}

func (f fixture) refundOn(order, amount string) approval.Call {
	f.T.Helper()
	return f.Propose("customer", "issue_refund", apptest.RefundOn(order, amount))
}

func (f fixture) endLoan(name string, loan approval.Loan) {
	f.T.Helper()
	_, err := f.Engine.EndLoan(f.T.Context(), f.Actor(name), loan.ID)
	require.NoError(f.T, err)
}

func (e email) whole() string { return e.Subject + e.Text + e.HTML }

func TestBothSidesHearOfALoanAndTheBorrowerOfItsCalls(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := startTeams(t, db)
		old, own := f.refundOn("EU-1", "5000"), f.refundOn("US-1", "6000")
		f.delivered()

		loan := f.Lend("eu", "us", 48*time.Hour)
		got := f.delivered()
		require.Equal(t, "eu us", got.names())
		assert.Equal(t, "Loan given: us@example.com may decide for you", got["eu"].Subject)
		assert.Equal(t, "Loan given: You may decide for eu@example.com (and 1 more)", got["us"].Subject)
		for _, want := range []string{"Roles lent: eu-manager", f.URL + "/account#away", old.ID, "You decide for: eu@example.com"} {
			assert.Contains(t, got["us"].Text, want)
		}
		assert.NotContains(t, got["us"].Text, own.ID, "they knew of that one")

		f.Decide("eu", old.ID, apptest.Reject(""))
		f.refundOn("EU-2", "5000")
		got = f.delivered()
		require.Equal(t, "customer eu eu2 us", got.names())
		assert.Contains(t, got["us"].Text, "You decide for: eu@example.com")
		assert.NotContains(t, got["eu2"].Text, "You decide for")
		f.runNow(`kind = 'reminder'`)
		assert.Regexp(t, `(?s)^Reminder: 2 calls.*You decide for: eu@`, f.delivered()["us"].whole())

		f.endLoan("admin", loan)
		got = f.delivered()
		require.Equal(t, "eu us", got.names())
		assert.Equal(t, "Loan ended: us@example.com no longer decides for you", got["eu"].Subject)
		assert.Equal(t, "Loan ended: You no longer decide for eu@example.com", got["us"].Subject)
		assert.Contains(t, got["us"].Text, "Ended by: admin@example.com")
	})
}

func TestALoanTellsOfCallsOnlyWhileItIsInForce(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	require.NoError(t, f.Accounts.SetEmailOff(t.Context(), f.Actor("eu"), true))
	from := f.DB.Now().Add(time.Hour)
	loan, err := f.Engine.Lend(t.Context(), f.Actor("eu"), engine.NewLoan{To: apptest.Email("deputy"), From: from, Until: from.Add(time.Hour)})
	require.NoError(t, err)
	c := f.refundOn("EU-1", "5000")
	got := f.delivered()
	require.Equal(t, "deputy eu2", got.names(), "the lender takes no email")
	assert.NotContains(t, got["deputy"].Text, c.ID)

	f.Advance(time.Hour)
	f.runNow(`kind = 'handover'`)
	assert.Contains(t, f.delivered()["deputy"].Text, c.ID)

	f.smtp.refusing.Store("deputy@")
	c = f.refundOn("EU-2", "5000")
	require.Equal(t, "eu2", f.delivered().names())
	f.endLoan("deputy", loan)
	f.smtp.refusing.Store("")
	assert.Equal(t, "Loan ended: You no longer decide for eu@example.com", f.delivered()["deputy"].Subject, "and nothing of the call")
}

func TestABorrowerIsNotAskedOnceTheLenderHasApproved(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	f.Lend("eu", "deputy", 48*time.Hour)
	c := f.refundOn("EU-1", "15000")
	f.Decide("eu", c.ID, apptest.Approve())
	f.delivered()
	f.runNow(`kind = 'reminder'`)
	assert.Equal(t, "director director2 eu2", f.delivered().names())
}

func TestEscalationTellsItsRolesAndSlackOnce(t *testing.T) {
	t.Parallel()
	slack, hook := newEndpoint(t, http.StatusOK), newEndpoint(t, http.StatusOK)
	f := startTeams(t, dbtest.SQLite(t), slackConfig(slack.URL), hooksConfig(hook.URL), `roles: {director: {delegate_to: [deputy]}}`)
	f.Lend("director", "deputy", 48*time.Hour)
	f.delivered()
	escalated := func() {
		t.Helper()
		got := f.delivered()
		require.Equal(t, "deputy director director2", got.names())
		assert.Equal(t, "Escalated, review needed: Issue refund, 5,000.00 EUR", got["director"].Subject)
		posts := slack.take()
		require.Len(t, posts, 1)
		assert.Contains(t, string(posts[0].Body), "Escalated to: director")
	}

	c := f.refundOn("EU-1", "5000")
	require.Equal(t, "eu eu2", f.delivered().names())
	require.Len(t, slack.take(), 1)
	f.Advance(4 * time.Hour)
	f.runNow(`kind = 'escalation'`)
	escalated()

	f.refundOn("ASIA-1", "5000") // has no manager, so it escalates at once
	escalated()

	f.Comment("director", c.ID, "Why?")
	f.Decide("deputy", c.ID, apptest.Approve())
	f.Finished(c.ID)
	got := f.delivered()
	require.Equal(t, "customer", got.names())
	assert.NotRegexp(t, `(?i)escalat|loan|director|decide for`, got["customer"].whole())
	assert.Empty(t, slack.take())
	var types []string
	for _, p := range hook.take() {
		types = append(types, p.verified(t, hookSecret).Type)
	}
	assert.ElementsMatch(t, []string{"call.pending", "call.pending", "call.decided", "call.finished"}, types)
}

func TestACallUnderAStandingApprovalTellsNobody(t *testing.T) {
	t.Parallel()
	slack := newEndpoint(t, http.StatusOK)
	f := startTeams(t, dbtest.SQLite(t), slackConfig(slack.URL))
	f.Finished(f.Decide("eu", f.refundOn("EU-1", "5000").ID, apptest.ApproveStanding("5000", 2)).ID)
	told := f.delivered()["customer"]
	assert.Equal(t, "Approved: Issue refund, 5,000.00 EUR", told.Subject)
	assert.NotContains(t, strings.ToLower(told.whole()), "standing")
	slack.take()

	assert.NotEmpty(t, f.Finished(f.refundOn("EU-1", "4000").ID).StandingID())
	f.runNow(`kind = 'reminder'`)
	assert.Empty(t, f.delivered())
	assert.Empty(t, slack.take())
}

func TestEachSideHearsOfTheOthersComments(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	c := f.refundOn("EU-1", "5000")
	f.delivered()

	f.Comment("customer", c.ID, "It is urgent.")
	got := f.delivered()
	require.Equal(t, "eu eu2", got.names(), "nobody has asked")
	assert.Equal(t, "The requester commented: Issue refund, 5,000.00 EUR", got["eu"].Subject)

	f.Comment("eu", c.ID, "Was it <b>opened</b>?\r\nAnswer: here")
	f.Comment("eu", c.ID, "And when?")
	got = f.delivered()
	require.Equal(t, "customer", got.names())
	question := got["customer"]
	assert.Equal(t, "A question about your request: Issue refund, 5,000.00 EUR", question.Subject)
	for _, want := range []string{"\n  Question: Was it <b>opened</b>? Answer: here\n", "And when?", "Answer: " + f.URL + "/calls/" + c.ID} {
		assert.Contains(t, question.Text, want)
	}
	assert.NotContains(t, question.HTML, "<b>")
	assert.NotRegexp(t, `(?i)\b(call|rule|inbox|team)\b`, strings.ReplaceAll(question.Text, c.ID, ""))

	f.Comment("customer", c.ID, "No.")
	got = f.delivered()
	require.Equal(t, "eu", got.names())
	assert.Equal(t, "The requester answered: Issue refund, 5,000.00 EUR", got["eu"].Subject)
	assert.Contains(t, got["eu"].Text, "/calls/"+c.ID)
	assert.NotContains(t, got["eu"].whole(), "No.", "a requester's words are read on the page")

	f.smtp.refusing.Store("eu@")
	f.Comment("customer", c.ID, "Or rather yes.")
	require.Empty(t, f.delivered())
	f.SetRoles("eu", "us-manager")
	f.smtp.refusing.Store("")
	f.runNow(`kind = 'email'`)
	assert.Empty(t, f.delivered(), "the asker has left the team")
	f.Comment("customer", c.ID, "Hello?")
	assert.Equal(t, "eu2", f.delivered().names())
}

func TestAdministratorsHearOnceOfCallsThatNobodyCanDecide(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t), noEscalation, `limits: {pending_per_requester: 0}`)
	for i := range 100 {
		f.refundOn(fmt.Sprint("US-", i), "7654")
	}
	f.refundOn("ASIA-1", "7654")
	assert.Equal(t, "Reviewer missing: Nobody can decide 1 call", lastTo(f, "admin").Subject)

	f.Disable("us")
	got := f.delivered()
	require.Equal(t, "admin", got.names())
	assert.Equal(t, "Reviewer missing: Nobody can decide 101 calls", got["admin"].Subject)
	for _, want := range []string{
		"100 calls: Issue refund, agent billing, team us, rule large", "Give another person the role us-manager",
		"1 call: Issue refund, agent billing, team asia, rule large", "No single role may approve this.", f.URL + "/admin/health",
	} {
		assert.Contains(t, got["admin"].Text, want)
	}
	assert.NotRegexp(t, `7,?654\.|customer@|US-|call_`, got["admin"].whole())
}

// lastTo is for steps that may take so long that others' letters are split.
func lastTo(f mailFixture, name string) (last email) {
	f.settle()
	for _, e := range f.smtp.take() {
		if e.To == apptest.Email(name) {
			last = e
		}
	}
	return last
}

func TestAnAlarmThatIsOverIsNotSent(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t), noEscalation)
	f.smtp.refusing.Store("admin@")
	f.Disable("us")
	f.refundOn("US-1", "5000")
	require.Empty(t, f.delivered())
	require.NoError(t, f.Accounts.SetDisabled(t.Context(), account.CommandLine(), apptest.Email("us"), false))
	f.announced()
	assertRetrySays(f.fixture, "Its calls no longer concern its recipient")
}

func TestNoEmailHasAnythingOfAnotherTeam(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	f.Lend("us", "deputy", 48*time.Hour)
	eu := f.Propose("customer2", "issue_refund", apptest.RefundOn("EU-1", "7777"))
	us := f.refundOn("US-1", "3333")
	f.Comment("eu", eu.ID, "Which parcel?")
	f.Comment("customer2", eu.ID, "The parcel to Lyon.")
	f.Comment("customer", us.ID, "The box to Ohio.")
	f.settle()
	f.Advance(4 * time.Hour)
	f.runNow(`kind IN ('escalation', 'reminder')`)
	f.settle()
	f.Decide("eu", eu.ID, apptest.Approve())
	f.settle()

	mail := map[string]string{}
	for _, e := range f.smtp.take() {
		mail[strings.TrimSuffix(e.To, "@example.com")] += e.whole()
	}
	ofEU, ofUS := eu.ID+`|7,777|11,110|customer2|parcel|Team: eu`, us.ID+`|3,333|11,110|customer@|Ohio|Team: us`
	for name, other := range map[string]string{"us": ofEU, "deputy": ofEU, "eu": ofUS, "eu2": ofUS, "customer2": ofUS} {
		assert.Contains(t, mail[name], "/calls/", name)
		assert.NotRegexp(t, other, mail[name], name)
	}
	assert.NotContains(t, mail, "manager")
	assert.NotContains(t, mail, "admin")
}

func TestLoansAndAlarmsNeedNoChannel(t *testing.T) {
	t.Parallel()
	db := dbtest.SQLite(t)
	f := fixture{Stack: apptest.NewTeams(t, db, noEscalation), raw: db.Raw(t)}
	f.endLoan("eu", f.Lend("eu", "us", time.Hour))
	f.refundOn("ASIA-1", "5000")
	f.announced()
	assert.Len(t, column[int64](f, `SELECT id FROM river_job WHERE kind IN ('loan', 'stranded') AND state = 'completed'`), 3)
	assert.Empty(t, column[string](f, `SELECT letter FROM notices`))
}

func TestErasureTakesTheNoticesOfItsCallsAndLeavesALoans(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t), noEscalation)
	f.smtp.refusing.Store("customer")
	c := f.refundOn("EU-1", "5000")
	f.Comment("eu", c.ID, "Which parcel?")
	f.settle()
	f.Decide("eu", c.ID, apptest.Reject(""))
	f.SetRoles("customer2", "deputy")
	f.Lend("eu", "customer2", time.Hour)
	f.settle()
	const kinds = `SELECT DISTINCT kind FROM notices ORDER BY kind`
	require.Equal(t, []string{"comment", "decided", "loan"}, column[string](f.fixture, kinds))

	_, err := f.Audit.Erase(t.Context(), apptest.Email("customer"))
	require.NoError(t, err)
	assert.Equal(t, []string{"loan"}, column[string](f.fixture, kinds))
}

func TestBothSidesHearThatARestoreEndedTheirLoan(t *testing.T) {
	t.Parallel()
	f := startTeams(t, dbtest.SQLite(t))
	f.Lend("eu", "us", time.Hour)
	f.delivered()
	_, err := f.Restored(t.Context())
	require.NoError(t, err)
	got := f.delivered()
	require.Equal(t, "eu us", got.names())
	assert.Contains(t, got["us"].Text, "The database was restored from a backup.")
}
