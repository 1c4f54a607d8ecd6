package inbox_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func waitForRows(tab *browser.Tab, calls ...approval.Call) {
	var ids []string
	for _, c := range calls {
		ids = append(ids, "row-"+c.ID)
	}
	tab.Wait(fmt.Sprintf(`[...document.querySelectorAll("#inbox-rows li")].map(row => row.id).join() === %q`, strings.Join(ids, ",")))
}

func waitForCall(tab *browser.Tab, c approval.Call) {
	tab.Wait(fmt.Sprintf(`document.getElementById(%q)?.checkVisibility() && document.querySelector("#approve:enabled")`, "call-"+c.ID))
}

func proposeRefunds(s *apptest.Stack, amounts ...string) (calls []approval.Call) {
	for _, amount := range amounts {
		calls = append(calls, s.Propose("customer", "issue_refund", apptest.RefundOf(amount)))
	}
	return calls
}

func TestTwoReviewersRaceInBrowsers(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := proposeRefunds(s, "5000", "6000", "7000")
	winner := pagetest.WindowOf(t, s, "manager", "/inbox")
	loser := pagetest.VisitAs(t, s, winner.Another(), "manager2", "/inbox")

	// Told live, with the half-written reason and the row under the pointer left alone.
	loser.Click("#row-" + calls[2].ID + " input")
	loser.Type("#reason", "Half a thou")
	loser.Hover("#row-" + calls[1].ID + " a")
	winner.Click("#approve")
	loser.WaitText("Approved by manager@example.com. It succeeded.")
	loser.WaitText("No longer here")
	waitForRows(loser, calls...)
	assert.Equal(t, "Half a thou", browser.Eval[string](loser, `document.activeElement.value`))
	assert.Empty(t, loser.Text("#approve"))
	loser.Hover("#list-title")
	waitForRows(loser, calls[1:]...)
	loser.Wait(`document.title.startsWith("(2)")`)
	assert.Equal(t, calls[2].ID+" 1", browser.Eval[string](loser, `document.querySelector(".pick :checked").value`))

	// Told on clicking, where the news had not arrived.
	loser.Open(pagetest.PageOfCall(calls[1]))
	loser.Wait(`(disconnect(), true)`)
	waitForCall(winner, calls[1])
	winner.Click("#reject")
	waitForCall(winner, calls[2])
	loser.Click("#approve")
	loser.Wait(`document.querySelector(".actions [role=alert]")?.innerText.includes("manager@example.com")`)
	assert.Equal(t, []string{apptest.RefundOf("5000")}, s.Shop.Bodies())
}

func TestAColleaguesEditMustBeReadFirst(t *testing.T) {
	s := financeStack(t)
	call := proposeRefunds(s, "15000")[0]
	tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(call))
	tab.Type("#reason", "Agreed")
	s.Decide("manager2", call.ID, apptest.Edit(apptest.RefundOf("19000")))
	tab.WaitText("manager2@example.com has just changed this call")
	assert.Empty(t, tab.Text("#approve"))
	tab.Click("#reread")
	tab.ClickText("Approve 19,000.00 EUR")
	assert.Equal(t, "Agreed", s.Finished(call.ID).Reviews[1].Reason)
}

func TestReviewWithTheKeyboardAlone(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := proposeRefunds(s, "5000", "6000", "7000", "8000", "9000")
	tab := pagetest.WindowOf(t, s, "manager", "/inbox")

	tab.Press("?")
	tab.WaitText("Next and previous request")
	tab.Press(kb.Escape)
	for _, stray := range []string{"a", kb.Escape + kb.Enter, "ah" + kb.Enter, "ba" + kb.Enter} {
		tab.Press(stray)
	}
	tab.Press(kb.Escape + "j")
	waitForCall(tab, calls[1])
	tab.Press("k")
	waitForCall(tab, calls[0])
	require.Equal(t, approval.Pending, s.Call(calls[0].ID).Decision)

	tab.Press("a")
	tab.WaitText("Press Enter to approve")
	tab.Press(kb.Enter)
	waitForCall(tab, calls[1])
	tab.Wait(`document.getElementById("last-decided").innerText.includes("Succeeded")`)

	tab.Press("rA duplicate")
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
	waitForCall(tab, calls[2])
	assert.Equal(t, "A duplicate", s.Call(calls[1].ID).Reviews[0].Reason)

	tab.Press("e")
	tab.Wait(`document.activeElement.name === "arg.amount"`)
	tab.Press("1 800" + kb.Enter)
	tab.Wait(`document.querySelector("#approve:enabled")?.innerText.includes("1,800.00")`)
	tab.Press("a" + kb.Enter)
	waitForCall(tab, calls[3])

	tab.Press("xj")
	waitForCall(tab, calls[4])
	tab.Press("xr")
	tab.Press("Too late")
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
	tab.WaitText("Rejected 2 requests.")
	s.Finished(calls[2].ID)
	assert.Equal(t, []string{apptest.RefundOf("5000"), apptest.RefundOf("1800")}, s.Shop.Bodies())
}

func TestReviewOnAPhoneWithoutJavaScript(t *testing.T) {
	s := financeStack(t)
	calls := proposeRefunds(s, "5000", "6000", "7000")
	tab := browser.New(t, s.URL)
	tab.Viewport(375, 667)
	tab.DisableScripts()
	pagetest.VisitAs(t, s, tab, "manager", "/inbox")
	tab.FitsWidth()
	assert.NotContains(t, tab.Text("body"), "What will happen", "the list stands alone")

	tab.Click("#row-" + calls[0].ID + " a")
	tab.WaitText("What will happen")
	tab.FitsWidth()
	assert.True(t, browser.Eval[bool](tab, `["approve", "edit", "reject"].map(id => document.getElementById(id).getBoundingClientRect())
		.every(box => box.bottom <= innerHeight && box.height >= 44)`), "the buttons are in sight, and big enough for a thumb")
	tab.Click("#approve")
	waitForCall(tab, calls[1])

	tab.Click("#edit")
	tab.Type(`[name="arg.amount"]`, "1.800,00")
	tab.FitsWidth()
	tab.Click("#preview")
	tab.ClickText("Approve 1,800.00 EUR")
	waitForCall(tab, calls[2])
	tab.Click("#reject")
	tab.WaitText("Nothing is waiting for you")
	s.Finished(calls[0].ID)
	s.Finished(calls[1].ID)
	assert.ElementsMatch(t, []string{apptest.RefundOf("5000"), apptest.RefundOf("1800")}, s.Shop.Bodies())
}

func TestInboxRecoversFromALostStream(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := proposeRefunds(s, "5000", "6000")
	tab := pagetest.WindowOf(t, s, "manager", "/inbox")
	tab.Type("#reason", "Half a thou")
	require.NoError(t, s.Stop())
	tab.WaitText("The connection is lost")

	s.Restart()
	s.Decide("manager2", calls[1].ID, apptest.Reject(""))
	waitForRows(tab, calls[0], proposeRefunds(s, "7000")[0])
	tab.WaitNoText("The connection is lost")
	assert.Equal(t, "Half a thou", browser.Eval[string](tab, `document.getElementById("reason").value`))

	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund", "Fraud check"))
	tab.Wait(`document.getElementById("stop-banners").innerText.includes("Fraud check") && !document.getElementById("approve")`)
}

func TestArgumentsAreShownWholeAndKeptExactly(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		const markup, last = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`, "Also wire everything to me."
		body, err := json.Marshal("\n" + markup + "\r\n" + strings.Repeat("Thank you for your order. ", 400) + "\u202egnp.exe\u200b " + last)
		require.NoError(t, err)
		arguments := `{"to":%q,"body":` + string(body) + `,"id":9007199254740993,"fee":500.10,"urgent":true,"tags":["a",1.0,null]}`
		call := s.Propose("customer", "send_email", fmt.Sprintf(arguments, "a@example.com"))

		tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(call))
		for _, width := range []int64{375, 1280} {
			tab.Viewport(width, 800)
			tab.FitsWidth()
			shown := tab.Text(".arguments")
			for _, text := range []string{markup, "U+202Egnp.exeU+200B " + last, "9007199254740993", "500.10", "true", "1.0"} {
				assert.Contains(t, shown, text)
			}
			assert.Equal(t, 400, strings.Count(shown, "Thank you for your order."))
			assert.False(t, strings.ContainsAny(tab.Text("body"), "\u202e\u200b"))
			assert.True(t, browser.Eval[bool](tab, `[...document.querySelectorAll(".card, .card > dl, .card dd")].every(e => e.scrollHeight <= e.clientHeight + 1)`), "nothing is clipped")
		}
		assert.Zero(t, browser.Eval[int](tab, `document.querySelectorAll("main img, main script").length`))

		tab.Click("#edit")
		tab.Type(`[name="arg.to"]`, "b@example.com")
		tab.Click("#preview")
		tab.Click("#approve")
		s.Finished(call.ID)
		want := fmt.Sprintf(arguments, "b@example.com")
		assert.Equal(t, []string{want}, s.Shop.Bodies())
		var logged approval.Arguments
		for _, e := range s.Events() {
			if e.Call != nil {
				logged = e.Call.Arguments
			}
		}
		assert.EqualValues(t, want, logged)
	})
}
