package audit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/bulk"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func rowsIn(tab *browser.Tab) []string {
	return browser.Eval[[]string](tab, `[...document.querySelectorAll(".calls tbody a")].map(a => a.pathname.split("/").pop())`)
}

// splitAmounts lists the amounts that are not whole on one line.
const splitAmounts = `[...document.querySelectorAll("td.num, .figure, .money")].filter(e => {
	const text = document.createRange();
	text.selectNodeContents(e);
	const lines = new Set([...text.getClientRects()].map(box => Math.round(box.bottom / 8)));
	return lines.size > 1 || e.scrollWidth > e.clientWidth + 1;
}).map(e => e.textContent)`

func TestBrowserTheAuditorsNumbers(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), tiers)
	approved, edited, _ := heldCalls(t, s)
	raised := refund(s, "3000")
	vast := refund(s, "1234567890.5")
	s.Advance(11 * time.Second)
	s.Decide("manager", raised, apptest.Edit(apptest.RefundOf("19000")))

	tab := pagetest.WindowOf(t, s, "auditor", "/audit/overview")
	assert.Regexp(t, `(?s)^huge\s+67%.*10 approved, 5 edited`, tab.Text(".rules li"))
	assert.NotContains(t, tab.Text("main"), "Only ever a yes")
	tab.Open("/audit/calls/" + edited[0])
	assert.Regexp(t, `(?s)Needed before\s+2 approvals.*Needs now\s+1 approval.*falls under the rule “large”`, tab.Text(".timeline"))
	tab.Open("/audit/calls/" + edited[4])
	pagetest.Inspect(tab, "audit-lowered", "so the editor’s approval is enough")

	tab.Open("/audit/exceptions?list=hasty")
	assert.Equal(t, []string{edited[0], approved[0]}, rowsIn(tab))
	tab.ClickText("Just under a threshold")
	tab.WaitText("Thresholds: 5,000.00 EUR")
	s.Reload(anotherShop)
	tab.ClickText("Edited upward")
	pagetest.Inspect(tab, "audit-raised", "Asked for 3,000.00 EUR")
	assert.Equal(t, []string{raised}, rowsIn(tab))

	tab.Open("/audit?tool=close_account")
	tab.WaitText("Confirmed by the requester")
	assert.NotContains(t, tab.Text("main"), "Reviewed by")

	for _, path := range []string{"/audit", "/audit/calls/" + vast, "/audit/calls/" + raised} {
		tab.Open(path)
		for _, width := range []int64{320, 1280} {
			tab.Viewport(width, 800)
			tab.FitsWidth()
			assert.Empty(t, browser.Eval[[]string](tab, splitAmounts), "%s at %d px", path, width)
		}
	}

	_, err := s.Database.Raw(t).Exec(`DELETE FROM audit_contents WHERE body LIKE $1`, "%"+vast+"%")
	require.NoError(t, err)
	tab.Open("/audit/calls/" + vast)
	tab.WaitText("This record is damaged")
	assert.NotContains(t, tab.Text("main"), "erased")
}

func TestBrowserSearchDaysAndExport(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	require.NoError(t, bulk.Fill(t.Context(), s.DB, s.Audit, 1100))
	order := func(id string) string {
		return s.Finished(s.Propose("customer", "lookup_order", `{"order":"`+id+`"}`).ID).ID
	}
	whole, longer, escaped, older := order("71003"), order("571003"), order(`J\u00f6rg RE\/2026\/88`), order("XA0000000")
	tab := pagetest.WindowOf(t, s, "auditor", "/audit")
	search := func(text string, rows int) []string {
		tab.Open("/audit")
		tab.Type("[name=q]", text)
		tab.ClickText("Search")
		tab.Wait(fmt.Sprintf(`location.search != "" && document.querySelectorAll("tbody tr").length == %d`, rows))
		return rowsIn(tab)
	}
	assert.Equal(t, []string{whole, longer}, search("71003", 2))
	assert.Equal(t, older, search("A0000000", 2)[1], "the whole match comes first, though one request does not reach it")
	pagetest.Inspect(tab, "audit-partial", "Only a partial match")
	assert.Equal(t, []string{escaped}, search("JÖRG re/2026/88", 1))

	setPeriod := func(day string) {
		browser.Eval[bool](tab, fmt.Sprintf(`document.querySelectorAll("[type=date]").forEach(field => field.value = %q) || true`, day))
	}
	var today string
	// At any time, one of these is on another day than UTC.
	for _, zone := range []string{"Pacific/Kiritimati", "Pacific/Pago_Pago"} {
		tab.Zone(zone)
		tab.Open("/audit?q=571003")
		shown, err := time.Parse("2 Jan 2006, 15:04 UTC", tab.Text("tbody time"))
		require.NoError(t, err)
		today = shown.Format(time.DateOnly)
		setPeriod(today)
		tab.ClickText("Apply")
		tab.Wait(`location.search.includes("from=2") && document.querySelector("tbody tr") != null`)
		assert.Equal(t, []string{longer}, rowsIn(tab))
	}

	tab.DisableScripts()
	tab.Open("/audit")
	setPeriod(today)
	tab.Choose("[name=tool]", "lookup_order")
	tab.ClickText("Export")
	file := tab.Download(func() { tab.ClickText("CSV") })
	assert.Contains(t, file, longer)
	assert.NotContains(t, file, "A00005")
	assert.NotContains(t, file, "issue_refund")
}
