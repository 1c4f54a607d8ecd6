package audit_test

import (
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/engine"
)

// auditedCalls makes one call for each list of exceptions and some for none, and returns their ids.
func auditedCalls(t *testing.T, s *apptest.Stack) map[string]string {
	ids := map[string]string{}
	refund := func(as, name, amount string) string {
		ids[as] = s.Propose(name, "issue_refund", apptest.RefundOf(amount)).ID
		return ids[as]
	}
	s.Finished(refund("near", "customer", "1990"))
	s.Finished(refund("near again", "customer", "1800"))
	s.Finished(refund("small", "customer", "1799.99"))
	s.Finished(refund("near, alone", "customer2", "2000"))
	s.Finished(s.Decide("manager", refund("lowered", "customer", "5000"), apptest.Edit(apptest.RefundOf("2500"))).ID)
	_, err := s.Engine.Decide(t.Context(), s.Actor("admin"), refund("raised", "customer", "3000"), apptest.Approve())
	require.Error(t, err)
	s.Finished(s.Decide("manager", ids["raised"], engine.NewReview{
		Action: approval.Edit, Arguments: []byte(apptest.RefundOf("3500")), Reason: "<b>Shipping</b> too\u202e", Note: "Checked with the depot",
	}).ID)
	s.Shop.Handle("issue_refund", apptest.Drop)
	s.Finished(s.Decide("manager2", refund("unknown", "customer", "4000"), apptest.Approve()).ID)
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Card declined", http.StatusBadRequest) })
	refund("failed", "customer", "6000")
	s.Advance(15 * time.Second)
	s.Finished(s.Decide("manager2", ids["failed"], apptest.Approve()).ID)
	require.NoError(t, s.Audit.Seal(t.Context()))
	return ids
}

var timelineLink = regexp.MustCompile(`href="/audit/calls/(call_\w+)"`)

// listed returns the ids of the calls on a page, in their order.
func listed(auditor *pagetest.Client, path string) (ids []string) {
	auditor.T.Helper()
	page := auditor.Get(path)
	require.Equal(auditor.T, http.StatusOK, page.Status, path)
	for _, link := range timelineLink.FindAllStringSubmatch(page.Body, -1) {
		ids = append(ids, link[1])
	}
	return ids
}

func TestAuditPages(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database)
		auditor := pagetest.SignedIn(t, s, "auditor")
		assert.Contains(t, auditor.Get("/audit").Text(), "No calls yet")
		assert.Contains(t, auditor.Get("/audit/overview").Text(), "No calls in this period")
		ids := auditedCalls(t, s)

		for path, names := range map[string][]string{
			"/audit?decision=edited":                     {"raised", "lowered"},
			"/audit?reviewer=+Manager2@example.com":      {"failed", "unknown"},
			"/audit?q=+Customer2@Example.com":            {"near, alone"},
			"/audit?q=DEPOT":                             {"raised"},
			"/audit?q=5000%7D":                           {"lowered"},
			"/audit?q=%25":                               nil,
			"/audit?to=2001-01-01":                       nil,
			"/audit/exceptions":                          {"unknown"},
			"/audit/exceptions?list=failed":              {"failed"},
			"/audit/exceptions?list=edited-up":           {"raised"},
			"/audit/exceptions?list=series":              {"near again", "near"},
			"/audit/exceptions?list=refused":             {"raised"},
			"/audit/exceptions?list=hasty&to=2001-01-01": nil,
		} {
			var want []string
			for _, name := range names {
				want = append(want, ids[name])
			}
			assert.Equal(t, want, listed(auditor, path), path)
		}
		hasty := auditor.Get("/audit/exceptions?list=hasty").Body
		assert.Contains(t, hasty, ids["unknown"])
		assert.NotContains(t, hasty, ids["failed"])

		assert.Regexp(t, `Calls 8 .* Held for a person 4 50% of calls; 0 pending .* large 50% 2 approved, 2 edited`, auditor.Get("/audit/overview").Text())
		timeline := auditor.Follow(auditor.Get("/audit?q=" + ids["raised"]))
		assert.Regexp(t, `Asked for by customer@example.com Pending .* Rule large .* by admin@example.com Refused .* Edited to revision 2 and approved `+
			`by manager@example.com as manager .* Before 3,000.00 EUR After 3,500.00 EUR .* <b>Shipping</b> too U\+202E .* Succeeded .* Sealed as seq`, timeline.Text())

		for path, want := range map[string]string{
			"/audit?from=03/04/2026": "ambiguous", "/audit/overview?from=2001-01-01": "1 to 366 days",
			"/audit?after=x": "first page", "/audit/export?format=pdf": "not a format",
		} {
			page := auditor.Get(path)
			assert.Equal(t, http.StatusBadRequest, page.Status, path)
			assert.Contains(t, page.Text(), want, path)
		}
		assert.Contains(t, auditor.Get("/audit?from=03/04/2026").Body, `value="03/04/2026"`)
		assert.Equal(t, http.StatusNotFound, auditor.Get("/audit/calls/%00").Status)

		file := auditor.Follow(auditor.Get("/audit?decision=edited&export=csv"))
		assert.Equal(t, `attachment; filename="countersign-decisions.csv"`, file.Header.Get("Content-Disposition"))
		assert.Contains(t, file.Body, ids["raised"])
		assert.NotContains(t, file.Body, ids["failed"])

		_, err := s.Audit.Erase(t.Context(), apptest.Email("customer2"))
		require.NoError(t, err)
		assert.Contains(t, auditor.Get("/audit/calls/"+ids["near, alone"]).Text(), "The content of this call was erased")

		assert.Contains(t, auditor.Get("/audit/seal").Body, s.Audit.PublicKey())
		_, err = database.Raw(t).Exec(`DELETE FROM audit_contents WHERE body LIKE '%depot%'; DELETE FROM settings WHERE name = 'audit_checkpoint'`)
		require.NoError(t, err)
		assert.Contains(t, auditor.Get("/audit/calls/"+ids["raised"]).Text(), "This record is damaged")
		assert.Contains(t, auditor.Get("/audit").Text(), "Seal broken")
	})
}

func TestADownloadThatFailsMidwayIsCutOff(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	require.NoError(t, bulk.Fill(t.Context(), s.DB, s.Audit, 200))
	_, err := s.Database.Raw(t).Exec(`DELETE FROM audit_contents WHERE body LIKE '%A0000199%'`)
	require.NoError(t, err)
	auditor := pagetest.SignedIn(t, s, "auditor")
	response, err := auditor.HTTP.Get(s.URL + "/audit/export?format=jsonl")
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestBrowserAuditPagesAreAccessible(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	tab := pagetest.WindowOf(t, s, "auditor", "/audit")
	require.NoError(t, bulk.Fill(t.Context(), s.DB, s.Audit, 1100))
	ids := auditedCalls(t, s)

	// The oldest call is beyond what one request looks at.
	tab.Type("[name=q]", "a0000000")
	tab.ClickText("Search")
	tab.Wait(`document.querySelectorAll("tbody tr").length == 1`)
	tab.Click("summary")
	pagetest.Inspect(tab, "audit-export", "Evidence pack")
	for _, page := range [][3]string{
		{"log", "/audit", "Reviewed by"},
		{"timeline", "/audit/calls/" + ids["raised"], "Staff note"},
		{"overview", "/audit/overview", "Time to decide"},
		{"exceptions", "/audit/exceptions?list=series", "Thresholds"},
		{"refusals", "/audit/exceptions?list=refused", "admin@example.com"},
		{"seal", "/audit/seal", "Keep the public key"},
	} {
		tab.Open(page[1])
		pagetest.Inspect(tab, "audit-"+page[0], page[2])
	}
}
