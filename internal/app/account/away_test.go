package account_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func dayIn(days int) string { return time.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly) }

func openLoans(s *apptest.Stack) []approval.Loan {
	loans, err := s.Inbox.Loans(s.T.Context(), s.Actor("admin"))
	require.NoError(s.T, err)
	return loans
}

func TestAwayOffersOnlyWhatCanBeLentToThoseWhoQualify(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t), `roles: {director: {delegate_to: [deputy]}}`)
	s.Disable("eu2")
	s.SetRoles("eu", "eu-manager", "director", "admin")
	s.Lend("us", "deputy", time.Hour)

	page := pagetest.SignedIn(t, s, "eu").Get("/account").Text()
	assert.Contains(t, page, "With your role eu-manager they can: Approve issue_refund in team eu up to 20,000.00 EUR")
	assert.Contains(t, page, "Choose a colleague deputy@example.com us@example.com, only as eu-manager First day")
	assert.NotContains(t, page, "decides for", "an administrator's own page has only their own loans")

	page = pagetest.SignedIn(t, s, "deputy").Get("/account").Text()
	assert.Regexp(t, `You decide for us@example.com As us-manager In force From \d.* UTC until \d`, page)
	assert.NotContains(t, page, "Choose a colleague", "a loan cannot be lent on")
	assert.NotRegexp(t, `(?i)\baway\b|loan`, pagetest.SignedIn(t, s, "customer").Get("/account").Text())
}

func TestARefusedLoanComesBackAtItsField(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	eu, us := pagetest.SignedIn(t, s, "eu"), apptest.Email("us")
	for _, try := range []struct{ to, from, until, zone, field, says string }{
		{"", "", dayIn(3), "", "to", "Name the colleague"},
		{apptest.Email("customer"), "", dayIn(3), "", "to", "None of your own roles can be lent"},
		{us, "soon", dayIn(3), "", "from", "Give the first day"},
		{us, dayIn(400), dayIn(401), "", "from", "within a year"},
		{us, "", "", "", "until", "Give the last day"},
		{us, "", dayIn(-1), "", "until", "in the future"},
		{us, dayIn(5), dayIn(3), "", "until", "after it begins"},
		{us, dayIn(2), dayIn(93), "", "until", "at most 90 days"},
		{us, "", dayIn(3), "Berlin", "zone", "not a time zone"},
		{us, "", dayIn(3), "Local", "zone", "not a time zone"},
	} {
		page := eu.Post("/account/loans", "to", try.to, "from", try.from, "until", try.until, "zone", try.zone)
		assert.Contains(t, []int{http.StatusBadRequest, http.StatusForbidden}, page.Status, try.says)
		assert.Regexp(t, `id="`+try.field+`-error"[^<]*`+try.says, page.Body)
		assert.Contains(t, page.Body, `value="`+try.until+`"`)
	}
	assert.Empty(t, openLoans(s))

	until := dayIn(3)
	for range 2 { // as on two replicas, which do not know each other's forms
		assert.Equal(t, http.StatusSeeOther, eu.Post("/account/loans", "to", us, "until", until).Status)
	}
	loans := openLoans(s)
	require.Len(t, loans, 1)
	assert.Equal(t, until+" 23:59:59", loans[0].Until.Add(-time.Second).UTC().Format(time.DateTime))
}

func TestALoanOfNinetyDaysAcrossAChangeOfTheClocks(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	first := time.Date(time.Now().Year(), time.September, 1, 0, 0, 0, 0, time.UTC)
	if time.Until(first) < 24*time.Hour {
		first = first.AddDate(1, 0, 0)
		s.Advance(48 * time.Hour) // so that it begins within a year
	}
	eu, year := pagetest.SignedIn(t, s, "eu"), first.Format("2006")
	lend := func(last string) pagetest.Reply {
		return eu.Post("/account/loans", "to", apptest.Email("us"), "from", " 1 Sep "+year, "until", year+last, "zone", "Europe/Berlin")
	}
	assert.Contains(t, lend("-11-30").Text(), "at most 90 days")
	assert.Contains(t, eu.Follow(lend("-11-29")).Text(), "from 1 September "+year+", 00:00 until 29 November "+year+", 22:59 (Europe/Berlin).")
}

func TestBrowserLendsForDaysInItsOwnZoneAndEndsIt(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	s.Lend("us", "eu", 48*time.Hour)
	tab := browser.New(t, s.URL)
	tab.Zone("Asia/Tokyo")
	pagetest.VisitAs(t, s, tab, "eu", "/account")
	tab.Latency(200 * time.Millisecond)
	send := func() { tab.DoubleClick(`form[action="/account/loans"] button`) }

	first, last := dayIn(3), dayIn(5)
	tab.Wait(`document.getElementById("zone").value === "Asia/Tokyo"`)
	tab.Choose("#to", apptest.Email("deputy"))
	tab.Choose("#from", first)
	tab.Choose("#until", dayIn(1))
	tab.Leave(send)
	pagetest.Inspect(tab, "away-refused", "after it begins")
	tab.Choose("#until", last)
	tab.Leave(send)
	pagetest.Inspect(tab, "away", "deputy@example.com decides for you")

	tab.Back() // to the form as it was sent, which makes no second loan
	tab.Wait(`document.getElementById("until").value === "` + last + `"`)
	tab.Leave(send)
	tab.WaitText("deputy@example.com decides for you")

	loans := openLoans(s)
	require.Len(t, loans, 2)
	tokyo := time.FixedZone("", 9*60*60)
	assert.Equal(t, first+" 00:00:00", loans[1].From.In(tokyo).Format(time.DateTime))
	assert.Equal(t, last+" 23:59:59", loans[1].Until.Add(-time.Second).In(tokyo).Format(time.DateTime))

	tab.Leave(func() { tab.DoubleClick(`form[action="/account/loans/` + loans[0].ID + `/end"] button`) })
	tab.WaitText("The loan has ended.")
	assert.Equal(t, loans[1:], openLoans(s))

	pagetest.VisitAs(t, s, tab, "admin", "/admin/loans")
	pagetest.Inspect(tab, "loans", "deputy@example.com decides for eu@example.com")
	tab.Click(`form[action$="/end"] button`)
	tab.WaitText("No loans")
	assert.Empty(t, openLoans(s))
}
