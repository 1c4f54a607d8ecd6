package admin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

// withoutDirectors has nobody to escalate to.
func withoutDirectors(t *testing.T, db dbtest.Database) *apptest.Stack {
	s := apptest.NewTeams(t, db)
	s.Disable("director")
	s.Disable("director2")
	return s
}

func TestHealthShowsWhatNobodyCanDecideWithoutItsContent(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := withoutDirectors(t, db)
		admin := pagetest.SignedIn(t, s, "admin")
		s.Propose("customer", "issue_refund", apptest.RefundOn("EU-1", "7654"))
		assert.NotContains(t, admin.Get("/admin/health").Text(), "Calls that nobody can decide")

		s.Disable("us")
		for _, order := range []string{"US-1", "US-2", "1"} {
			s.Propose("customer", "issue_refund", apptest.RefundOn(order, "7654"))
		}
		page := admin.Await("/admin/health", "Stranded calls 3").Text()
		assert.Regexp(t, `issue_refund Agent billing us large 2 [^.]* UTC Give another person the role director or us-manager, or enable`, page)
		assert.Regexp(t, `No team large 1 [^.]* UTC Give another person the role director,`, page)
		assert.NotRegexp(t, `7,654|US-1|customer@`, page)

		for i := range 20 {
			s.Propose("customer", "issue_refund", apptest.RefundOn(fmt.Sprintf("T%d-1", i), "7654"))
		}
		assert.Regexp(t, `Stranded calls 23 .* And 2 more`, admin.Get("/admin/health").Text())
		s.SetRoles("deputy", "director")
		admin.Await("/admin/health", "Stranded calls 0")
	})
}

func TestRulesPageSaysTeamsEscalationAndLoansInWords(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t), `
agents: {billing: {team: finance}}
roles:
  lead: {approve: [{tools: [issue_refund], teams: ["eu-*"]}, {tools: [issue_refund], up_to: 100}]}`)
	page := pagetest.SignedIn(t, s, "admin").Get("/admin/rules").Text()
	for _, want := range []string{
		"Escalates to director after 4 hours, or at once if nobody can decide.", "Permits a standing approval for the same args.order", "for up to 7 days",
		"The tool issue_refund {{ facts.region }}", "The agent billing finance",
		"Approve issue_refund in team eu up to 20,000.00 EUR", "Lend this role to a colleague who is eu-manager or us-manager or deputy",
		"Approve issue_refund in teams matching eu-* Approve issue_refund up to 100.00 EUR", // no limit in some teams hides no other grant
	} {
		assert.Contains(t, page, want)
	}
}

func TestBrowserPagesOfTeamsAreAccessible(t *testing.T) {
	t.Parallel()
	s := withoutDirectors(t, dbtest.SQLite(t))
	s.Propose("customer", "issue_refund", apptest.RefundOn("ASIA-1", "5000"))
	s.Propose("us", "issue_refund", apptest.RefundOn("US-1", "5000"))
	tab := pagetest.WindowOf(t, s, "admin", "/admin/health")
	pagetest.Inspect(tab, "health-stranded", "Calls that nobody can decide")
	tab.Open("/admin/rules")
	pagetest.Inspect(tab, "rules-teams", "Escalates to director")
}
