package inbox_test

import (
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

var previewedField = regexp.MustCompile(`name="previewed" value="(\w+)"`)

// approveEdit previews an edit and, if a change is shown, approves it.
func approveEdit(c *pagetest.Client, call approval.Call, fields ...string) pagetest.Reply {
	c.T.Helper()
	preview := c.Post(pagetest.PageOfCall(call)+"/edit", fields...)
	shown := previewedField.FindStringSubmatch(preview.Body)
	if shown == nil {
		return preview
	}
	return c.Post(pagetest.PageOfCall(call)+"/edit", slices.Concat(fields, []string{"step", "approve", "previewed", shown[1]})...)
}

func TestEditForm(t *testing.T) { dbtest.Each(t, testEditForm) }

func testEditForm(t *testing.T, db dbtest.Database) {
	s := apptest.New(t, db, `tools: {send_wire: {amount: {minor_units: true}}}`)
	manager := pagetest.SignedIn(t, s, "manager")
	refund := func() approval.Call { return s.Propose("customer", "issue_refund", apptest.RefundOf("5000")) }

	t.Run("a refused edit says why and keeps what was typed", func(t *testing.T) {
		call := refund()
		for typed, cause := range map[string]string{
			"-5":     "than 0",
			"lots":   "Type an amount in EUR",
			"1,800":  "1,800 could mean 1800 or 1.8",
			"1.800":  "1.800 could mean 1800 or 1.8",
			"5 000":  "Nothing has been changed",
			"25 000": "beyond the limit of your authority",
		} {
			page := approveEdit(manager, call, "arg.amount", typed, "reason", "Half-written", "note", "For staff")
			assert.GreaterOrEqual(t, page.Status, http.StatusBadRequest, typed)
			assert.Regexp(t, `role="alert">(<svg.*?</svg><div>)?[^<]*`+regexp.QuoteMeta(cause), page.Body, typed)
			assert.Contains(t, page.Body, `value="`+typed+`"`)
			assert.Contains(t, page.Text(), "Half-written")
			assert.Contains(t, page.Text(), "For staff")
		}
		fixed := approveEdit(manager, call, "arg.order", "B2")
		assert.Equal(t, http.StatusUnprocessableEntity, fixed.Status)
		assert.Contains(t, fixed.Text(), "Order cannot be changed.")
		assert.Equal(t, approval.Pending, s.Call(call.ID).Decision)
		assert.Equal(t, 1, s.Call(call.ID).Revision)
		assert.Empty(t, s.Shop.Ledger())
	})

	t.Run("only the change that was shown is approved", func(t *testing.T) {
		call := refund()
		preview := manager.Post(pagetest.PageOfCall(call)+"/edit", "arg.amount", "1800")
		assert.Contains(t, preview.Text(), "Before 5,000.00 EUR After 1,800.00 EUR")
		hash := previewedField.FindStringSubmatch(preview.Body)[1]
		again := manager.Post(pagetest.PageOfCall(call)+"/edit", "arg.amount", "1900", "step", "approve", "previewed", hash)
		assert.Contains(t, again.Text(), "After 1,900.00 EUR")
		assert.Equal(t, approval.Pending, s.Call(call.ID).Decision)
	})

	t.Run("amounts are read as people type them", func(t *testing.T) {
		for _, typed := range []string{"1 800", "1,800.00", "1.800,00", " €1800 "} {
			call := refund()
			manager.Follow(approveEdit(manager, call, "arg.amount", typed))
			assert.EqualValues(t, apptest.RefundOf("1800"), s.Finished(call.ID).Arguments, typed)
			assert.Contains(t, manager.Get(pagetest.PageOfCall(call)).Text(), "Asked 5,000.00 EUR Approved 1,800.00 EUR")
		}
	})

	t.Run("minor units are shown and typed as money", func(t *testing.T) {
		call, director := s.Propose("customer", "send_wire", `{"amount":45000}`), pagetest.SignedIn(t, s, "director")
		assert.Contains(t, director.Get(pagetest.PageOfCall(call)+"/edit").Body, `value="450.00"`)
		director.Follow(approveEdit(director, call, "arg.amount", "120,50"))
		assert.EqualValues(t, `{"amount":12050}`, s.Call(call.ID).Arguments)
	})

	t.Run("an edit without the authority is logged", func(t *testing.T) {
		call := refund()
		assert.Equal(t, http.StatusForbidden, approveEdit(pagetest.SignedIn(t, s, "customer"), call, "arg.amount", "1").Status)
		require.Contains(t, s.History(call.ID), approval.EventRefused)
	})
}
