package demo_test

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/browser"
)

func signIn(tab *browser.Tab, sample, landing string) *browser.Tab {
	tab.Open("/")
	tab.ClickText(sample)
	tab.Wait(`location.pathname.startsWith("` + landing + `")`)
	return tab
}

// suggest presses a suggestion, and not an earlier chat of the same title in the list.
func suggest(customer *browser.Tab, text string) {
	customer.Leave(func() { customer.Click(`.suggestions [value="` + text + `"]`) })
}

// story does what the demo tells a new user to do.
func story(t *testing.T, v visit) {
	customer := browser.New(t, v.URL)
	signIn(customer, "Sample customer", "/chat")
	customer.WaitText("a script, not a language model")
	suggest(customer, "Refund 5000 on order 1001")
	customer.WaitText("Refunds over 2,000 EUR need a manager's approval.")
	assert.Equal(t, json.Number("0"), v.order("1001").Refunded)

	manager := signIn(customer.Another(), "Sample manager", "/inbox")
	manager.Click("#row-" + strings.TrimPrefix(browser.Eval[string](customer, `document.querySelector(".status-card").id`), "status-") + " a")
	manager.WaitText("Refund 5000 on order 1001")
	manager.Click("#edit")
	manager.Type(`[name="arg.amount"]`, "1800")
	manager.Click("#preview")
	manager.WaitText("Check your change")
	manager.Click("#approve")

	customer.WaitText("I've refunded 1,800.00 EUR on order 1001.")
	assert.Regexp(t, `(?s)5,000\.00 EUR.*1,800\.00 EUR`, customer.Text(".status-card"))
	assert.Equal(t, json.Number("1800"), v.order("1001").Refunded)

	auditor := signIn(customer.Another(), "Sample auditor", "/audit")
	auditor.ClickText("Export")
	file := auditor.Download(func() { auditor.ClickText("CSV") })
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file, "\ufeff"))).ReadAll()
	require.NoError(t, err)
	for column, want := range map[string]string{
		"original_arguments": `{"order":"1001","amount":5000}`, "final_arguments": `{"order":"1001","amount":1800`,
		"reviewers": "manager@example.com", "decision": "edited", "outcome": "succeeded",
	} {
		assert.Contains(t, rows[len(rows)-1][slices.Index(rows[0], column)], want)
	}
}

// watchedFailure sees a refund's card change with nothing more said or reloaded.
func watchedFailure(t *testing.T, v visit) {
	customer := signIn(browser.New(t, v.URL), "Sample customer", "/chat")
	suggest(customer, "Refund 40 on order 1006")
	customer.WaitText("was accepted, but it isn't finished")
	customer.Wait(`document.querySelector(".status-card").innerText.includes("Failed")`)
}
