package audit_test

import (
	"html"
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
	"countersign/internal/engine"
)

// teamCalls makes a call with each way of handing authority on, and returns their ids.
func teamCalls(t *testing.T, s *apptest.Stack) map[string]string {
	ids := map[string]string{}
	refund := func(as, order, amount string) string {
		ids[as] = s.Propose("customer", "issue_refund", apptest.RefundOn(order, amount)).ID
		return ids[as]
	}
	s.Finished(s.Decide("eu", refund("given", "EU-1", "3000"), apptest.ApproveStanding("4000", 3)).ID)
	s.Finished(refund("used", "EU-1", "3500"))
	s.Finished(refund("used again", "EU-1", "3600"))
	loan := s.Lend("us", "deputy", time.Hour)
	s.Comment("deputy", refund("lent", "US-2", "5000"), "Did the <b>parcel</b> arrive?")
	s.Comment("customer", ids["lent"], "No, never.")
	s.Advance(15 * time.Second)
	s.Finished(s.Decide("deputy", ids["lent"], apptest.Approve()).ID)
	s.Shop.Handle("issue_refund", apptest.Drop)
	s.Finished(refund("settled", "US-3", "10"))
	refund("escalated", "APAC-1", "2500")

	_, err := s.Engine.Settle(t.Context(), s.Actor("deputy"), ids["settled"], engine.NewFinding{Outcome: approval.Failed, Reason: "No payout."})
	require.NoError(t, err)
	_, err = s.Engine.EndLoan(t.Context(), s.Actor("us"), loan.ID)
	require.NoError(t, err)
	_, err = s.Engine.Revoke(t.Context(), s.Actor("eu2"), s.Call(ids["used"]).StandingID())
	require.NoError(t, err)
	require.NoError(t, s.Audit.Seal(t.Context()))
	return ids
}

func TestTheRecordOfTeams(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.NewTeams(t, database)
		ids, auditor := teamCalls(t, s), pagetest.SignedIn(t, s, "auditor")
		for path, names := range map[string][]string{
			"/audit?team=+US":                               {"settled", "lent"},
			"/audit?team=Eu&tool=issue_refund":              {"used again", "used", "given"},
			"/audit?team=mars":                              nil,
			"/audit?q=parcel":                               {"lent"},
			"/audit?q=" + s.Call(ids["used"]).StandingID():  {"used again", "used"},
			"/audit/exceptions?list=hasty":                  {"given"},
			"/audit/exceptions?list=loan":                   {"settled", "lent"},
			"/audit/exceptions?list=standing":               {"used again", "used"},
			"/audit/exceptions?list=standing&to=2001-01-01": nil,
			"/audit/access?list=standing":                   {"given", "given"},
		} {
			var want []string
			for _, name := range names {
				want = append(want, ids[name])
			}
			assert.Equal(t, want, listed(auditor, path), path)
		}
		for path, want := range map[string]string{
			"/audit/calls/" + ids["given"]:      `Team eu .* Approved by eu@example.com as eu-manager Gave a standing approval .* args.order is EU-1 Each up to 4,000.00 EUR Uses 3 .* Until`,
			"/audit/calls/" + ids["used again"]: `Approved under a standing approval .* Given by eu@example.com as eu-manager Use 2 of 3 .* The call that it was given with`,
			"/audit/calls/" + ids["lent"]: `Comment by deputy@example.com .* To the requester Did the <b>parcel</b> arrive\? .* Comment by customer@example.com .* ` +
				`To the reviewers No, never. .* Approved by deputy@example.com for us@example.com as us-manager`,
			"/audit/calls/" + ids["settled"]:   `Settled as failed by deputy@example.com for us@example.com`,
			"/audit/calls/" + ids["escalated"]: `Escalated to director, because no enabled person could approve it. Needs now 1 approval, from the role .* or director`,
			"/audit":                           `Team us Outcome recorded by deputy@example.com for us@example.com .* Reviewed by deputy@example.com for us@example.com .* Under a standing approval by eu@example.com`,
			"/audit/overview": `Calls 6 .* Held for a person 3 50% of calls; 1 pending Approved unchanged 100% of 2 that .* Under a standing approval 2 33% of calls .* ` +
				`Under 10 s 1 10 s.–.1.min 1 .* large 100% 2 approved · 2 more under a standing approval`,
			"/audit/access":               `standing.ended eu2@example.com Revoked .* delegation.ended .* delegation.given us@example.com .* standing.given eu@example.com .* user.added`,
			"/audit/access?list=loans":    `When delegation.ended us@example.com .* delegation.given us@example.com us@example.com lent us-manager to deputy@example.com`,
			"/audit/export?format=access": `(?s)standing.given.*delegation.given.*delegation.ended.*standing.ended`,
		} {
			assert.Regexp(t, want, auditor.Get(path).Text(), path)
		}
		approved := regexp.MustCompile(`href="([^"]+)">Approved <strong>2<`).FindStringSubmatch(auditor.Get("/audit/overview").Body)
		require.NotNil(t, approved)
		assert.Equal(t, []string{ids["lent"], ids["given"]}, listed(auditor, html.UnescapeString(approved[1])))
		for _, path := range []string{"/audit/access?list=standing", "/audit/exceptions?list=standing"} {
			assert.Contains(t, auditor.Get(auditor.Get(path).Link("related")).Text(), "Decision log Standing approvals")
		}
		assert.NotContains(t, auditor.Get("/audit/access?list=loans").Text(), "user.added")
		assert.Equal(t, http.StatusNotFound, auditor.Get("/audit/access?list=other").Status)

		_, err := s.Audit.Erase(t.Context(), apptest.Email("customer"))
		require.NoError(t, err)
		assert.Regexp(t, `was erased.* Approved under a standing approval`, auditor.Get("/audit/calls/"+ids["used"]).Text())
		assert.NotContains(t, auditor.Get("/audit/calls/"+ids["lent"]).Text(), "parcel")
		assert.Equal(t, []string{ids["settled"], ids["lent"]}, listed(auditor, "/audit/exceptions?list=loan"))
	})
}

func TestBrowserTheRecordOfTeams(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	ids := teamCalls(t, s)
	tab := pagetest.WindowOf(t, s, "auditor", "/audit")
	tab.Type("[name=team]", "EU")
	tab.ClickText("Apply")
	tab.Wait(`document.querySelectorAll("tbody tr").length == 3`)
	pagetest.Inspect(tab, "audit-team", "Team eu")
	tab.ClickText("Export")
	file := tab.Download(func() { tab.ClickText("CSV") })
	assert.Contains(t, file, ids["used"])
	assert.NotContains(t, file, ids["lent"])

	tab.Open("/audit/calls/" + ids["used"])
	tab.ClickText("The call that it was given with")
	pagetest.Inspect(tab, "audit-given", "Gave a standing approval")
	tab.ClickText("The calls that it let through")
	tab.Wait(`document.querySelectorAll(".calls tbody tr").length == 2`)
	for _, page := range [][3]string{
		{"team-overview", "/audit/overview", "more under a standing approval"},
		{"access", "/audit/access", "delegation.given"},
	} {
		tab.Open(page[1])
		pagetest.Inspect(tab, "audit-"+page[0], page[2])
	}
}
