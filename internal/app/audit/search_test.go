package audit_test

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestSearchFindsWhatIsShown(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database)
		s.Shop.Handle("lookup_order", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"at":"2026-01-01T10:00:00.510030Z","town":"K\u00f6ln"}`)
		})
		ids := map[string]string{}
		for _, order := range []string{`1003`, `51003`, `J\u00f6rg \ud83d\ude00`, `RE\/2026\/88`, `ΟΔΟΣ Straße`, `C:\\new \"50%\"`} {
			ids[order] = s.Finished(s.Propose("customer", "lookup_order", `{"order":"`+order+`"}`).ID).ID
		}
		ids["refund"] = s.Decide("manager", refund(s, "12345.5"), apptest.Reject("R&D <only>")).ID
		auditor := pagetest.SignedIn(t, s, "auditor")

		for order, texts := range map[string][]string{
			`J\u00f6rg \ud83d\ude00`: {"Jörg", "JÖRG", "Jo\u0308rg", `J\u00f6rg`, "😀"},
			`RE\/2026\/88`:           {"RE/2026/88", "re/2026", `"RE\/2026\/88"`},
			`ΟΔΟΣ Straße`:            {"οδος", "STRASSE"},
			`C:\\new \"50%\"`:        {`c:\new`, `new "50%`},
			"refund":                 {"r&d <only>", "12,345.50 EUR", "12345.50", "Issue refund", ids["refund"][20:]},
		} {
			for _, text := range texts {
				assert.Equal(t, []string{ids[order]}, listed(auditor, "/audit?q="+url.QueryEscape(text)), text)
			}
		}
		assert.Equal(t, []string{ids["1003"], ids["51003"]}, listed(auditor, "/audit?q=1003"))
		assert.Len(t, listed(auditor, "/audit?q=k%C3%B6ln"), 6)
		for _, stored := range []string{"u00f6", `x\`, `\ud83d\u12`, "revision", s.Call(ids["refund"]).DecidedAt.Format("15:04:05.999999"), ids["refund"][5:9]} {
			assert.Empty(t, listed(auditor, "/audit?q="+url.QueryEscape(stored)), stored)
		}
		assert.Equal(t, http.StatusBadRequest, auditor.Get("/audit?q=1003&after=1.~-5").Status)
	})
}

func TestAnAuditorFindsAndReadsAProfile(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s := apptest.New(t, database)
		id := s.ProposeWith(approval.Profile{"nickname": "<b>Jörg</b>"}, "send_email", "{}").ID
		s.ProposeWith(nil, "send_email", "{}")
		auditor := pagetest.SignedIn(t, s, "auditor")
		for _, text := range []string{"JÖRG", "nickname"} {
			assert.Equal(t, []string{id}, listed(auditor, "/audit?q="+url.QueryEscape(text)), text)
		}
		page := auditor.Get("/audit/calls/" + id)
		assert.Regexp(t, `Profile from the application app@example.com\s*nickname\s*<b>Jörg</b>`, page.Text())
		assert.NotContains(t, page.Body, "<b>Jörg")
	})
}

func TestANumberIsNotWholeWithinAnAmount(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	var ids []string
	for _, amount := range []string{"500", "12500", "500000", "7.500"} {
		ids = append(ids, refund(s, amount))
	}
	auditor := pagetest.SignedIn(t, s, "auditor")
	assert.Equal(t, []string{ids[0], ids[3], ids[2], ids[1]}, listed(auditor, "/audit?q=500"))
	assert.Equal(t, []string{ids[0], ids[1]}, listed(auditor, "/audit?q=500.00+EUR"))
}

func TestTheExportMenuTakesTheFormAsItIs(t *testing.T) {
	t.Parallel()
	auditor := pagetest.SignedIn(t, apptest.New(t, dbtest.SQLite(t)), "auditor")
	const form = "/audit?q=x&from=2026-01-01&to=&tool=issue_refund&export="
	assert.Equal(t, "/audit/export?format=csv&from=2026-01-01&tool=issue_refund", auditor.Get(form+"csv").Location)
	assert.Equal(t, "/audit/export?format=access&from=2026-01-01", auditor.Get(form+"access").Location)

	refused := auditor.Get("/audit?from=2026-02-01&to=2026-01-01&export=csv")
	assert.Equal(t, http.StatusBadRequest, refused.Status)
	assert.Contains(t, refused.Text(), "ends before it begins")
	assert.Contains(t, refused.Body, `value="2026-02-01"`)
}
