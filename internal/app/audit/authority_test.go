package audit_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

const (
	authorityPage = "/audit/authority"
	allApproved   = "Every held call that ran had its approvals."
	logIsDamaged  = "The log is damaged, so it does not show"
	stillChecking = "Still checking."
)

// approvedBy returns the id of a refund that the reviewer approved, once it has run.
func approvedBy(s *apptest.Stack, reviewer, requester string) string {
	return s.Finished(s.Decide(reviewer, s.Propose(requester, "issue_refund", apptest.RefundOf("5000")).ID, apptest.Approve()).ID).ID
}

// forged is approvedBy for customer2, who has given themselves the manager's role in the database.
func forged(t *testing.T, s *apptest.Stack) string {
	_, err := s.Database.Raw(t).Exec(`UPDATE users SET roles = (SELECT roles FROM users WHERE email = $1) WHERE email = $2`,
		apptest.Email("manager"), apptest.Email("customer2"))
	require.NoError(t, err)
	return approvedBy(s, "customer2", "customer")
}

// slowly lets each request read only a few events.
func slowly(s *apptest.Stack) { s.Stall(250 * time.Millisecond) }

func linkOf(r pagetest.Reply, label string) string {
	if match := regexp.MustCompile(`href="([^"#]*)[^"]*">` + label + `<`).FindStringSubmatch(r.Body); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

// assertAsTheCommand holds a page against verify --authority.
func assertAsTheCommand(t *testing.T, s *apptest.Stack, page pagetest.Reply) {
	t.Helper()
	report, err := s.Audit.Verify(t.Context(), proof.Trust{}, audit.VerifyOptions{Authority: true})
	require.NoError(t, err)
	want := []string{strings.Join(append([]string{report.Authority.Answer()}, report.Authority.Counts()...), " ")}
	for _, f := range report.Authority.Failures {
		want = append(want, strings.Join(f.Reasons, " "))
		assert.Contains(t, page.Body, `href="/audit/calls/`+f.CallID+`"`)
	}
	for _, g := range report.Authority.Grants {
		want = append(want, fmt.Sprint(g.What(), " ", g.Calls))
	}
	for _, words := range want {
		assert.Contains(t, page.Text(), words)
	}
}

func TestAuthorityPagesNameWhoGaveThemselvesARole(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		auditor := pagetest.SignedIn(t, s, "auditor")
		assert.Contains(t, auditor.Get(authorityPage).Text(), "No held call has run.")

		honest, allowed, waiting := approvedBy(s, "manager", "customer"), s.Finished(refund(s, "5")).ID, refund(s, "6000")
		page := auditor.Get(authorityPage)
		assert.Contains(t, page.Text(), allApproved)
		assert.Contains(t, page.Text(), "manager@example.com was given the role manager by the command line 1")
		assert.NotContains(t, auditor.Get("/audit/overview").Text(), "check of authority")

		id := forged(t, s)
		page = auditor.Get(authorityPage)
		assert.Regexp(t, `1 call ran without the approvals that it needed\..*customer2@example\.com`, page.Text())
		assert.NotContains(t, page.Text(), allApproved)
		assertAsTheCommand(t, s, page)
		assert.Contains(t, auditor.Get("/audit/overview").Text(), "1 call ran without the approvals that it needed. See the check of authority")
		for id, words := range map[string]string{
			id: `ran without the approvals that it needed\. [^.]*customer2@example`, honest: "had the approvals that it needed", allowed: "needed no approval",
		} {
			assert.Regexp(t, words, auditor.Await("/audit/calls/"+id, "check of authority").Text())
		}
		assert.NotContains(t, auditor.Get("/audit/calls/"+waiting).Text(), "check of authority")

		_, err := s.Audit.Erase(t.Context(), apptest.Email("customer"))
		require.NoError(t, err)
		page = auditor.Get(authorityPage)
		assert.Contains(t, page.Text(), "2 held calls not checkable: erased.")
		assert.NotContains(t, page.Text(), "Bring it up to date")
		assertAsTheCommand(t, s, page)
		assert.Contains(t, auditor.Get("/audit/calls/"+honest).Text(), "can no longer be checked")
	})
}

func TestAuthorityOfALongLogIsCheckedInSteps(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	auditor, colleague := pagetest.SignedIn(t, s, "auditor"), pagetest.SignedIn(t, s, "auditor")
	approvedBy(s, "manager", "customer2")
	for range 5 {
		approvedBy(s, "manager", "customer")
	}
	last := approvedBy(s, "manager", "customer")
	slowly(s)
	assert.Contains(t, auditor.Get("/audit/calls/"+last).Text(), "has not been checked yet")

	progress, read := regexp.MustCompile(`has read (\d+) of`), 0
	page := auditor.Get(authorityPage)
	for step := 0; linkOf(page, "Go on checking") != ""; step++ {
		assert.Contains(t, page.Text(), stillChecking)
		assert.NotRegexp(t, "had its approvals|No held call|relied on", page.Text())
		now, err := strconv.Atoi(progress.FindStringSubmatch(page.Text())[1])
		require.NoError(t, err)
		require.Greater(t, now, read, "it never starts over")
		if read = now; step == 1 {
			_, err := s.Audit.Erase(t.Context(), apptest.Email("customer2"))
			require.NoError(t, err)
			assert.Contains(t, colleague.Get(authorityPage).Text(), stillChecking)
		}
		page = auditor.Get(linkOf(page, "Go on checking"))
	}
	require.Greater(t, read, 20)
	assert.Contains(t, auditor.Get(authorityPage+"?continue=1").Text(), "Some content was erased after this check began")

	s.Stall(0)
	page = auditor.Get(linkOf(page, "Bring it up to date"))
	assert.NotContains(t, page.Text(), "Some content was erased")
	assertAsTheCommand(t, s, page)
}

func TestAuditorsShareOneCheck(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	approvedBy(s, "manager", "customer")
	forged(t, s)
	auditor := pagetest.SignedIn(t, s, "auditor")
	slowly(s)
	var reading sync.WaitGroup
	for range 4 {
		reading.Go(func() { auditor.Await(authorityPage, "What the check relied on") })
	}
	reading.Wait()
	assertAsTheCommand(t, s, auditor.Get(authorityPage))
}

func TestADamagedLogIsNeitherFineNorErased(t *testing.T) {
	t.Parallel()
	const review = `(SELECT content_sha256 FROM audit_events WHERE type = 'call.reviewed')`
	for name, tc := range map[string]struct{ change, words string }{
		"content gone":     {`DELETE FROM audit_contents WHERE sha256 = ` + review, "no erasure accounts for that"},
		"content changed":  {`UPDATE audit_contents SET body = replace(body, '5000', '50') WHERE sha256 = ` + review, "its content was changed"},
		"envelope changed": {`UPDATE audit_events SET reviewer = 'x' WHERE type = 'call.reviewed'`, "was changed, moved or inserted after sealing"},
		"event gone":       {`DELETE FROM audit_events WHERE seq = 2`, "seq 2 is missing"},
		"end cut off":      {`DELETE FROM audit_events WHERE type = 'call.finished'`, "does not match its last signed checkpoint"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := apptest.New(t, dbtest.SQLite(t))
			auditor := pagetest.SignedIn(t, s, "auditor")
			id := approvedBy(s, "manager", "customer")
			require.Contains(t, auditor.Get(authorityPage).Text(), allApproved)
			raw := s.Database.Raw(t)
			_, err := raw.Exec(`DROP TRIGGER audit_events_no_delete; DROP TRIGGER audit_events_no_update; DROP TRIGGER audit_events_sealed_once;
				DROP TRIGGER audit_contents_no_update; ` + tc.change)
			require.NoError(t, err)
			if name != "event gone" && name != "envelope changed" {
				assert.Contains(t, auditor.Get("/audit/calls/"+id).Text(), logIsDamaged, "before the check reads it again")
			}

			page := auditor.Follow(auditor.Post(authorityPage))
			require.Equal(t, http.StatusOK, page.Status)
			assert.Contains(t, page.Text(), tc.words)
			for _, page := range []pagetest.Reply{page, auditor.Get("/audit/overview"), auditor.Get("/audit/calls/" + id)} {
				assert.Contains(t, page.Text(), logIsDamaged)
				assert.NotRegexp(t, "erased|ran had its approvals|had the approvals|"+stillChecking, page.Text())
			}
		})
	}
}

func TestTheCheckOfAuthorityStartsOverAfterADay(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	approvedBy(s, "manager", "customer")
	require.Contains(t, pagetest.SignedIn(t, s, "auditor").Get(authorityPage).Text(), allApproved)
	_, err := s.Database.Raw(t).Exec(`DELETE FROM audit_contents WHERE body LIKE '%call.reviewed%'`)
	require.NoError(t, err)
	s.Advance(25 * time.Hour)
	assert.Contains(t, pagetest.SignedIn(t, s, "auditor").Get(authorityPage).Text(), logIsDamaged)
}

func TestTheCheckOfAuthorityOutlivesAKey(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	auditor := pagetest.SignedIn(t, s, "auditor")
	approvedBy(s, "manager", "customer2")
	_, err := s.Audit.Erase(t.Context(), apptest.Email("customer2"))
	require.NoError(t, err)
	assertAsTheCommand(t, s, auditor.Get(authorityPage))
	_, err = s.Audit.Rotate(t.Context(), "")
	require.NoError(t, err)
	approvedBy(s, "manager", "customer")
	assertAsTheCommand(t, s, auditor.Get(authorityPage))
	assertAsTheCommand(t, s, auditor.Follow(auditor.Post(authorityPage)))
}

func TestEveryFailureIsOnSomePage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	ids := []string{forged(t, s)}
	for i := range 51 {
		c := s.Decide("customer2", refund(s, strconv.Itoa(3000+i)), apptest.Approve())
		ids = append(ids, c.ID)
	}
	for _, id := range ids {
		s.Finished(id)
	}
	auditor := pagetest.SignedIn(t, s, "auditor")
	first := auditor.Await(authorityPage, "1 to 50 of 52")
	second := auditor.Get(linkOf(first, "Older"))
	assert.Contains(t, second.Text(), "51 to 52 of 52 Newer What")
	listed := regexp.MustCompile(`call_[0-9a-f]{32}`).FindAllString(first.Text()+second.Text(), -1)
	assert.ElementsMatch(t, ids, listed)
	for page, shown := range map[string]string{"0": "1 to 50", "x": "1 to 50", "-1": "1 to 50", "9999999999999999999999": "51 to 52"} {
		assert.Contains(t, auditor.Get(authorityPage+"?failures="+page).Text(), shown)
	}
}

func TestBrowserAuthority(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	tab := pagetest.WindowOf(t, s, "auditor", authorityPage)
	pagetest.Inspect(tab, "authority-empty", "No held call has run.")

	ask := func(amount string) string {
		return s.Propose("customer", "issue_refund", apptest.RefundOn("eu-1", amount)).ID
	}
	s.Lend("eu", "deputy", time.Hour)
	s.Finished(s.Decide("deputy", ask("3000"), apptest.Approve()).ID)
	s.Finished(s.Decide("eu2", ask("3100"), apptest.ApproveStanding("4000", 3)).ID)
	s.Finished(ask("3200"))
	s.Finished(ask("5"))
	tab.Reload()
	pagetest.Inspect(tab, "authority-clean", allApproved)

	_, err := s.Database.Raw(t).Exec(`UPDATE users SET roles = (SELECT roles FROM users WHERE email = 'eu@example.com') WHERE email = 'customer2@example.com'`)
	require.NoError(t, err)
	s.Finished(s.Decide("customer2", ask("9000"), apptest.Approve()).ID)
	slowly(s)
	tab.Leave(func() { tab.ClickText("Check again from the start") })
	pagetest.Inspect(tab, "authority-failed", "What the check relied on") // by itself
	s.Stall(0)
	tab.Click("#failures tbody a")
	pagetest.Inspect(tab, "authority-timeline", "This call ran without the approvals")
	tab.Open("/audit/overview")
	pagetest.Inspect(tab, "authority-overview", "1 call ran without")
}
