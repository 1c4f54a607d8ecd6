package inbox_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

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

const latency = 200 * time.Millisecond

// numberedRefunds proposes n refunds, of 5001, 5002 and so on.
func numberedRefunds(s *apptest.Stack, n int) (calls []approval.Call) {
	for i := range n {
		calls = append(calls, proposeRefunds(s, fmt.Sprint(5001+i))...)
	}
	return calls
}

// decided returns the decisions that have been made, by each call's number from 1.
func decided(s *apptest.Stack, calls []approval.Call) map[int]approval.Decision {
	decisions := map[int]approval.Decision{}
	for i, c := range calls {
		if d := s.Call(c.ID).Decision; d != approval.Pending {
			decisions[i+1] = d
		}
	}
	return decisions
}

func valueOf(tab *browser.Tab, selector string) string {
	return browser.Eval[string](tab, fmt.Sprintf(`document.querySelector(%q).value`, selector))
}

func rejectWith(tab *browser.Tab, reason string) {
	tab.Press("r" + reason)
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
}

func TestTheSelectionIsWhatWasTicked(t *testing.T) {
	s := financeStack(t)
	calls := numberedRefunds(s, 30)
	tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(calls[22]))
	tab.Latency(latency)
	for _, next := range calls[23:26] {
		tab.Press("x")
		assert.True(t, browser.Eval[bool](tab, `openRow().getBoundingClientRect().bottom <= several.getBoundingClientRect().top + 1`), "the open row is in sight")
		tab.Press("j")
		waitForCall(tab, next)
	}
	assert.Regexp(t, `(?s)3 requests selected.*5,023.00.*5,024.00.*5,025.00.*The open request is not one of them.*Reject selected\s+\(3\)`, tab.Text("#reject-several"))
	rejectWith(tab, "Duplicates")
	tab.WaitText("Rejected 3 requests.")
	want := map[int]approval.Decision{23: approval.Rejected, 24: approval.Rejected, 25: approval.Rejected}
	require.Equal(t, want, decided(s, calls))
	tab.WaitNoText("Reject selected")
	assert.Empty(t, valueOf(tab, "#several-reason"))

	// On a phone the form comes up under the finger that ticked.
	tab.Viewport(375, 667)
	tab.Wait(`(document.querySelectorAll(".pick")[20].scrollIntoView(), scrollBy(0, 60 - innerHeight),
		addEventListener("click", () => window.testHeld = document.getElementById("reject-selected").disabled), true)`)
	tab.ClickAt([2]float64{30, 667 - 30})
	tab.Wait(`window.testHeld`)
	tab.Click("#clear-selection")
	tab.Viewport(1280, 800)

	// A colleague changes one of the ticked calls and decides another.
	for _, c := range calls[1:4] {
		tab.Click("#row-" + c.ID + " input")
	}
	tab.Hover("#list-title")
	s.Decide("manager2", calls[1].ID, apptest.Edit(apptest.RefundOf("15000")))
	s.Decide("manager2", calls[2].ID, apptest.Approve())
	tab.WaitText("Edited since you selected it")
	pagetest.Inspect(tab, "selection", "No longer in this list.")
	tab.Type("#several-reason", "Too late")
	tab.DoubleClick("#reject-selected")
	tab.WaitText("Rejected 1 of 3.")
	assert.Contains(t, tab.Text("#flash"), "Read it again. (Issue refund 15,000.00 EUR for customer@example.com)")
	want[3], want[4] = approval.Approved, approval.Rejected
	assert.Equal(t, want, decided(s, calls))
}

func TestKeysThatOutrunTheNextCallWaitForIt(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := numberedRefunds(s, 30)
	tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(calls[22]))
	// Calls open only when the test lets them, so the keys are early on any machine.
	pressEarly := func(press func()) {
		tab.Wait(`(window.testFetch ??= fetch, window.testGate = Promise.withResolvers(),
			window.fetch = (...request) => testGate.promise.then(() => testFetch(...request)))`)
		press()
		tab.Wait(`(testGate.resolve(), true)`)
	}

	pressEarly(func() { tab.Press("ja" + kb.Enter) })
	tab.WaitText("The next request had not opened yet.")
	assert.Empty(t, decided(s, calls), "nobody has seen that call")
	tab.Back()
	waitForCall(tab, calls[22])

	// The fourth tick would be on a page of the list that nobody has seen.
	pressEarly(func() {
		now := time.Now()
		tab.PressAt(now, kb.Escape+"xjxjxjxrjust duplicates")
		tab.PressAt(now, kb.Enter, chromedp.ModifierCtrl)
	})
	tab.WaitText("The next request had not opened yet.")
	assert.Contains(t, tab.Text("#reject-several"), "3 requests selected")
	assert.NotContains(t, tab.Text("#reject-several"), "No longer in this list")
	assert.Empty(t, decided(s, calls))
	tab.Click("#clear-selection")

	tab.Open(pagetest.PageOfCall(calls[22]))
	pressEarly(func() { tab.Press(kb.Escape + "xjxjxj"); rejectWith(tab, "just duplicates") })
	tab.WaitText("Rejected 3 requests.")
	assert.Equal(t, map[int]approval.Decision{23: approval.Rejected, 24: approval.Rejected, 25: approval.Rejected}, decided(s, calls))
	assert.Equal(t, "just duplicates", s.Call(calls[24].ID).Reviews[0].Reason)

	// The stream follows the call that was opened.
	tab.Press("j")
	waitForCall(tab, calls[1])
	assert.Equal(t, pagetest.PageOfCall(calls[1]), tab.Path())
	s.Decide("manager2", calls[1].ID, apptest.Approve())
	tab.WaitText("Approved by manager2@example.com")
}

func TestAKeyThatCannotActSwallowsWhatFollows(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := numberedRefunds(s, 6)
	tab := pagetest.WindowOf(t, s, "manager", "/inbox")
	tab.Latency(latency)
	want := map[int]approval.Decision{}
	refused := func(why string, open approval.Call) {
		t.Helper()
		assert.Contains(t, tab.Text("#key-refusal"), why)
		assert.Equal(t, "call-"+open.ID, browser.Eval[string](tab, `document.querySelector("article").id`))
		assert.Empty(t, valueOf(tab, "#reason"))
		assert.Equal(t, want, decided(s, calls))
	}

	// The reason is begun while the approval is on its way, and ended on the next page.
	began := time.Now()
	tab.PressAt(began, "a"+kb.Enter+"r")
	waitForCall(tab, calls[1])
	tab.PressAt(began, "just a wrong order")
	tab.PressAt(began, kb.Enter, chromedp.ModifierCtrl)
	want[1] = approval.Approved
	refused("The next ", calls[1])

	tab.Press(kb.Escape)
	s.Decide("manager2", calls[1].ID, apptest.Reject(""))
	tab.WaitText("Rejected by manager2@example.com")
	rejectWith(tab, "just a wrong order")
	want[2] = approval.Rejected
	refused("Rejected by manager2@example.com", calls[1])

	tab.Press(kb.Escape)
	tab.Viewport(900, 800)
	tab.Open("/inbox")
	rejectWith(tab, "just a wrong order")
	refused("No request is open", calls[2])
	tab.Press("r")
	pagetest.Inspect(tab, "key-refusal", "Inbox")
	tab.Viewport(900, 800)
	tab.Press(kb.Escape + "j")
	waitForCall(tab, calls[2])

	// A colleague decides while the reason is being typed.
	tab.Press("rNot ours")
	s.Decide("manager2", calls[2].ID, apptest.Approve())
	tab.WaitText("Approved by manager2@example.com")
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
	assert.Contains(t, tab.Text("#key-refusal"), "Approved by manager2@example.com")
	assert.Equal(t, "Not ours", valueOf(tab, "#reason"))
	want[3] = approval.Approved
	assert.Equal(t, want, decided(s, calls))
}

func TestCtrlEnterRejectsOrSaysWhyNot(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := numberedRefunds(s, 3)
	tab := pagetest.WindowOf(t, s, "manager", "/inbox")
	tab.Type("#reason", "Not ours")
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
	tab.WaitText("Ctrl+Enter only rejects, and only after R.")

	tab.Press(kb.Escape + "r" + kb.Tab + "Asked Legal")
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
	waitForCall(tab, calls[1])
	review := s.Call(calls[0].ID).Reviews[0]
	assert.Equal(t, []string{"Not ours", "Asked Legal"}, []string{review.Reason, review.Note})

	tab.Click("#row-" + calls[2].ID + " input")
	tab.Type("#several-reason", "A duplicate")
	tab.Press(kb.Enter, chromedp.ModifierCtrl)
	tab.WaitText("Rejected 1 request.")
	assert.Equal(t, map[int]approval.Decision{1: approval.Rejected, 3: approval.Rejected}, decided(s, calls))
}

func TestASecondTapDecidesNothing(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	calls := numberedRefunds(s, 3)
	tab := browser.New(t, s.URL)
	tab.Viewport(375, 667)
	pagetest.VisitAs(t, s, tab, "manager", pagetest.PageOfCall(calls[0]))
	tab.Latency(latency)
	thumb := tab.Place("#approve")
	tab.ClickAt(thumb)
	waitForCall(tab, calls[1]) // every timer has run out
	assert.Equal(t, "thumb-rest", browser.Eval[string](tab, fmt.Sprintf(`document.elementFromPoint(%v, %v).className`, thumb[0], thumb[1])))
	assert.True(t, browser.Eval[bool](tab, `document.querySelector(".actions").getBoundingClientRect().top >= innerHeight`))
	tab.ClickAt(thumb)
	pagetest.Inspect(tab, "after-decision", "This is the next request")

	tab.Viewport(375, 667)
	tab.Click("#reject")
	waitForCall(tab, calls[2])
	assert.Equal(t, map[int]approval.Decision{1: approval.Approved, 2: approval.Rejected}, decided(s, calls))

	// A stop takes Approve away, and Reject must not be ready in its place.
	tab.Wait(`(new MutationObserver(() => document.getElementById("approve") || (window.testReady ??= !document.getElementById("reject").disabled))
		.observe(document.getElementById("decision"), {subtree: true, childList: true}), true)`)
	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund", "Fraud check"))
	tab.Wait(`window.testReady === false`)
}

func TestTypedTextOutlivesWhatHappensMeanwhile(t *testing.T) {
	s := financeStack(t)
	calls := proposeRefunds(s, "15000", "6000")
	tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(calls[0]))
	const amount = `[name="arg.amount"]`
	kept := func() {
		t.Helper()
		assert.Equal(t, []string{"12 000", "Less the fee", "Asked Legal"}, []string{valueOf(tab, amount), valueOf(tab, "#reason"), valueOf(tab, "#note")})
	}

	tab.Type("#reason", "Less the fee")
	tab.Type("#note", "Asked Legal")
	tab.Press(kb.Escape + "j")
	waitForCall(tab, calls[1])
	assert.Empty(t, valueOf(tab, "#reason"), "another call's words")
	tab.Press("k")
	waitForCall(tab, calls[0])
	tab.Click("#edit")
	tab.Type(amount, "12 000")

	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund", "Fraud check"))
	tab.WaitText("has been stopped")
	tab.Leave(func() { tab.Click("#preview") })
	pagetest.Inspect(tab, "edit-stopped", "has been stopped")
	kept()
	tab.Reload()
	kept()

	require.NoError(t, s.Engine.Lift(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund"))
	s.Decide("manager2", calls[0].ID, apptest.Edit(apptest.RefundOf("14000")))
	tab.Leave(func() { tab.Click("#preview") })
	pagetest.Inspect(tab, "edit-overtaken", "manager2@example.com changed this call first")
	kept()
	tab.Click("#preview")
	tab.ClickText("Approve 12,000.00 EUR")
	waitForCall(tab, calls[1])

	// What a colleague then makes of it is not the reader's decision.
	later := apptest.Edit(apptest.RefundOf("19000"))
	later.Revision = 3
	s.Decide("manager2", calls[0].ID, later)
	pagetest.Inspect(tab, "last-overtaken", "You edited it. Then manager2@example.com changed it.")
	assert.NotContains(t, tab.Text("#last-decided"), "19,000")
	tab.Open(pagetest.PageOfCall(calls[0]))
	assert.Empty(t, valueOf(tab, "#reason"), "words that have been used")

	// A colleague decides the call that is being edited, and the page is reloaded.
	tab.Open(pagetest.PageOfCall(calls[1]) + "/edit")
	tab.Type(amount, "5 500")
	s.Decide("manager2", calls[1].ID, apptest.Reject(""))
	tab.Reload()
	pagetest.Inspect(tab, "edit-decided", "This call can no longer be edited. Rejected by manager2@example.com.")
	assert.Equal(t, "5 500", valueOf(tab, amount))
	assert.Empty(t, tab.Text("#preview"))
}

func TestStoppingAndLiftingTwiceInABrowser(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	tab := pagetest.WindowOf(t, s, "manager", "/stops?target=tool:issue_refund")
	tab.Latency(latency)
	tab.Type("#reason", "The bank is down")
	tab.Reload()
	tab.Leave(func() { tab.DoubleClick(".solid") })
	tab.WaitText("is stopped")
	assert.Empty(t, tab.Text(".notice.bad"))
	assert.Empty(t, valueOf(tab, "#reason"))

	require.NoError(t, s.Engine.Lift(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund"))
	tab.DoubleClick(`[action="/stops/lift"] button`)
	tab.WaitText("its stop had already been lifted")

	require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, "issue_refund", "Fraud check"))
	tab.Choose("#target", "tool:issue_refund")
	tab.Type("#reason", "Still down")
	tab.Click(".solid")
	pagetest.Inspect(tab, "stopped-twice", "was already stopped")
	assert.Empty(t, tab.Text(".notice.bad"))
	assert.Equal(t, "Still down", valueOf(tab, "#reason"))
}

func TestASecondClickLiftsNoOtherStop(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	for _, tool := range []string{"issue_refund", "send_email"} {
		require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("director"), approval.StopTool, tool, "Fraud check"))
	}
	const lift = `[action="/stops/lift"] button`
	tab := browser.New(t, s.URL)
	tab.FreezeHolds()
	pagetest.VisitAs(t, s, tab, "manager", "/stops")
	tab.Click(lift)
	tab.WaitText("can run again")
	assert.True(t, browser.Eval[bool](tab, `document.querySelector('`+lift+`').disabled`))
	tab.EndHolds()
	tab.Click(lift)
	tab.WaitText("Nothing is stopped")
}

func TestBrowserSettlesAFailureAndFindsIt(t *testing.T) {
	s := financeStack(t)
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "ledger timed out", http.StatusBadGateway) })
	call := s.Answered(s.Propose("customer", "issue_refund", apptest.RefundOf("1234.56")).ID)
	tab := pagetest.WindowOf(t, s, "manager", "/inbox?view=unknown")
	tab.Type("#reason", "The bank has no record")
	tab.Type("#note", "Third time this week")
	tab.Reload()
	assert.Contains(t, tab.Text(`[for="reason"]`), "the requester sees it")
	pagetest.Inspect(tab, "settle", "To settle")
	tab.DoubleClick("#settle-failed")
	tab.WaitText("You settled it as failed.")

	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "card expired", http.StatusConflict) })
	s.Propose("customer2", "issue_refund", apptest.RefundOf("20"))
	tab.Wait(`/Failed\s+2/.test(document.getElementById("inbox-tabs").innerText)`)
	tab.Open(pagetest.PageOfCall(call) + "?view=failed")
	tab.Click("#correction summary")
	pagetest.Inspect(tab, "settled", "Staff note: Third time this week")
	assert.Regexp(t, `(?s)What was recorded before.*ledger timed out`, tab.Text("article"))
	assert.Contains(t, tab.Text("#inbox-rows"), "1,234.56 EUR")
}

func TestBrowserMarksALongEditAndKeepsAmountsWhole(t *testing.T) {
	s := financeStack(t)
	const letter = `Dear Ada,\r\n\r\nWe are sorry that the parcel came late. We will refund %s within five days.\r\nKind regards\r\n`
	call := s.Propose("customer", "send_email", `{"to":"a@example.com","body":"`+fmt.Sprintf(letter, "the whole order")+`"}`)
	tab := pagetest.WindowOf(t, s, "manager", pagetest.PageOfCall(call)+"/edit")
	tab.Type(`[name="arg.body"]`, "Dear Ada,\n\nWe are sorry that the parcel came late. We will refund the postage within five days.\nKind regards\n")
	tab.Click("#preview")
	pagetest.Inspect(tab, "long-edit", "Check your change")
	assert.Equal(t, []string{"whole order", "postage"}, []string{tab.Text("del"), tab.Text("ins")})
	tab.Leave(func() { tab.Click("#approve") })
	assert.EqualValues(t, `{"to":"a@example.com","body":"`+fmt.Sprintf(letter, "the postage")+`"}`, s.Finished(call.ID).Arguments)
	tab.Open(pagetest.PageOfCall(call))
	assert.Equal(t, "postage", tab.Text("ins"))

	large := proposeRefunds(s, "123456789.12", "987654321.98")
	s.Decide("director", large[1].ID, apptest.Edit(apptest.RefundOf("887654321.98")))
	pagetest.VisitAs(t, s, tab, "director", pagetest.PageOfCall(large[1]))
	pagetest.Inspect(tab, "amounts", "887,654,321.98 EUR")
	tab.Viewport(320, 667)
	for _, path := range []string{pagetest.PageOfCall(large[1]), "/inbox"} {
		tab.Open(path)
		assert.Empty(t, browser.Eval[[]string](tab, `[...document.querySelectorAll(".money")]
			.filter(e => e.checkVisibility() && (e.offsetHeight > 30 || e.scrollWidth > e.clientWidth + 1)).map(e => e.parentElement.innerText)`), path)
	}
}
