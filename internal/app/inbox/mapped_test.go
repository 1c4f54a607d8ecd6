package inbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

const yenRefund = `{"charge":"jpy-1","amount":50000,"why":"It arrived broken."}`

func paymentsStack(t *testing.T) (s *apptest.Stack, end func(callID, status string)) {
	t.Parallel()
	s = apptest.New(t, dbtest.SQLite(t), apptest.Payments)
	return s, s.ServePayments()
}

func TestTheRequestThatStaffSeeIsWhatIsSent(t *testing.T) {
	s, _ := paymentsStack(t)
	manager, auditor := pagetest.SignedIn(t, s, "manager"), pagetest.SignedIn(t, s, "auditor")
	s.Answered(s.Propose("customer", "refund_charge", `{"charge":"eur-1","amount":700}`).ID)
	call := s.Propose("customer", "refund_charge", `{"charge":"jpy-\u202e1","amount":50000,"why":"It arrived broken."}`)
	page := manager.Get(pagetest.PageOfCall(call)).Text()
	for _, want := range []string{
		"Approve 50,000 JPY", "Amount 50,000 JPY Why It arrived broken. Not sent to the tool", "POST /refund_charge?expand=balance",
		"Body, decoded charge jpy- U+202E 1 amount 50000 metadata[risk] staff only", "The sum is of the calls in JPY.",
	} {
		assert.Contains(t, page, want)
	}
	assert.Equal(t, 1, strings.Count(page, "Not sent"))
	assert.NotRegexp(t, "Exact request|staff only|Not sent", pagetest.SignedIn(t, s, "customer").Get(pagetest.PageOfCall(call)).Text())

	s.Answered(s.Decide("manager", call.ID, apptest.Approve()).ID)
	sent := "application/x-www-form-urlencoded " + s.Shop.Bodies()[1] + " "
	assert.Contains(t, page, sent)
	record := auditor.Get("/audit/calls/" + call.ID).Text()
	assert.Equal(t, 2, strings.Count(record, sent), "as asked for, and as sent")
	assert.Contains(t, record, "Facts fetched again Currency jpy")
}

func TestACallWhoseMappingChangedCanOnlyBeRejected(t *testing.T) {
	s, _ := paymentsStack(t)
	manager := pagetest.SignedIn(t, s, "manager")
	remapped, released := s.Propose("customer", "refund_charge", yenRefund), s.Propose("customer", "credit_order", apptest.CreditOf("12.50"))
	db := s.Database.Raw(t)
	_, err := db.Exec(`UPDATE calls SET request = NULL, mapping = '' WHERE id = $1`, released.ID)
	require.NoError(t, err)
	s.Reload(`tools: {refund_charge: {http: {query: {expand: all}}}}`)

	page := manager.Get(pagetest.PageOfCall(remapped))
	assert.Contains(t, page.Text(), "The request that its tool sends has changed")
	assert.Contains(t, page.Text(), "expand=balance")
	assert.Contains(t, page.Body, `id="reject"`)
	assert.NotRegexp(t, `id="(approve|edit)"`, page.Body)

	page = manager.Get(pagetest.PageOfCall(released))
	assert.Contains(t, page.Text(), "POST /credit_order", "the first release stored no request")
	assert.Contains(t, page.Text(), "Approve 12.50 EUR")
	assert.NotContains(t, pagetest.SignedIn(t, s, "customer").Get(pagetest.PageOfCall(released)).Text(), "Exact request")
}

func TestNestedEdits(t *testing.T) {
	s, _ := paymentsStack(t)
	manager := pagetest.SignedIn(t, s, "manager")
	const amount, body = "arg.input.transactions.0.amount", "arg.input.comment.body"
	call := s.Propose("customer", "credit_order", apptest.CreditOf("2500.00"))
	assert.Contains(t, manager.Get("/inbox").Text(), "Order ID: gid://shop/Order/1")

	form := manager.Get(pagetest.PageOfCall(call) + "/edit")
	assert.Contains(t, form.Text(), "Input › Transactions › 1 › Amount in EUR")
	assert.Regexp(t, `<textarea[^>]* name="`+body+`"`, form.Body)
	assert.NotContains(t, form.Text(), "JSON")

	for _, c := range []struct{ field, typed, cause string }{
		{amount, "1800.505", "at most 2 decimals"},
		{amount, "6000", "beyond the limit of your authority"},
		{body, strings.Repeat("a", 301), "300"},
	} {
		page := approveEdit(manager, call, c.field, c.typed)
		assert.Regexp(t, `aria-invalid="true"[^>]* name="`+c.field+`"`, page.Body, c.typed)
		assert.Regexp(t, `class="field-error" role="alert">[^<]*`+c.cause, page.Body, c.typed)
	}
	require.Empty(t, s.Shop.Ledger())

	typed := []string{amount, "1.800,5", body, "Sorry.\r\nHere it is."}
	assert.Contains(t, manager.Post(pagetest.PageOfCall(call)+"/edit", typed...).Text(), "Approve 1,800.50 EUR")
	manager.Follow(approveEdit(manager, call, typed...))
	want := strings.TrimSuffix(apptest.CreditOf("1800.50"), "}}") + `,"comment":{"body":"Sorry.\nHere it is."}}}`
	assert.EqualValues(t, want, s.Finished(call.ID).Arguments)
	assert.Contains(t, s.Shop.Bodies()[0], `"variables":`+want)
	page := manager.Get(pagetest.PageOfCall(call)).Text()
	assert.Contains(t, page, "Input › Transactions › 1 › Amount Asked 2,500.00 EUR Approved 1,800.50 EUR")
	assert.Contains(t, page, "Input › Comment › Body Asked Not set Approved Sorry.")
}

func TestAnEditThatChangesTheCurrency(t *testing.T) {
	s, _ := paymentsStack(t)
	manager := pagetest.SignedIn(t, s, "manager")
	call := s.Propose("customer", "refund_charge", yenRefund)
	edit := pagetest.PageOfCall(call) + "/edit"
	assert.Contains(t, manager.Post(edit, "arg.amount", "400.5").Text(), "An amount in JPY has no decimals.")

	untouched := manager.Post(edit, "arg.charge", "eur-1", "arg.amount", "50000")
	assert.Contains(t, untouched.Text(), "Amount Before 50,000 JPY After 500.00 EUR")
	assert.Contains(t, untouched.Text(), "Approve 500.00 EUR")
	assert.Contains(t, untouched.Body, `value="500.00"`)

	typed := []string{"arg.charge", "eur-1", "arg.amount", "400.5"}
	preview := manager.Post(edit, typed...)
	assert.Contains(t, preview.Text(), "Approve 400.50 EUR")
	assert.Contains(t, preview.Text(), "charge=eur-1&amount=40050")

	s.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"currency":"usd","risk":"staff only"}`) })
	stale := manager.Post(edit, append(typed, "step", "approve", "previewed", preview.Hidden("previewed"))...)
	assert.Contains(t, stale.Text(), "no longer the change that you were shown")
	assert.Contains(t, stale.Text(), "Approve 400.50 USD")
	require.Equal(t, approval.Pending, s.Call(call.ID).Decision)

	s.ServePayments()
	manager.Follow(approveEdit(manager, call, typed...))
	assert.Contains(t, manager.Get(pagetest.PageOfCall(call)).Text(), "Amount Asked 50000 Approved 400.50 EUR", "the first currency is not on the call")
	auditor := pagetest.SignedIn(t, s, "auditor")
	assert.Contains(t, auditor.Get("/audit/calls/"+call.ID).Text(), "Amount Before 50,000 JPY After 400.50 EUR")
	assert.Contains(t, auditor.Get("/audit/exceptions?list=edited-up").Text(), "Asked for 50,000 JPY")
}
