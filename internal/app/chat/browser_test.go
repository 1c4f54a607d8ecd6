package chat_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

func TestARefundFromChatToAudit(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}}, llmtest.Step{Text: "I have refunded **1,800 EUR**."})
	customer := browser.New(t, s.URL)
	manager := pagetest.VisitAs(t, s, customer.Another(), "manager", "/")
	manager.WaitText("Nothing is waiting for you")

	customer.SignIn(s.WithPassword("customer"), apptest.Password)
	customer.Type("#message", "Please refund 5000 on order A1.")
	customer.Press(kb.Enter)
	customer.WaitText("Waiting for review.")

	manager.ClickText("Issue refund")
	manager.WaitText("Please refund 5000 on order A1.")
	assert.Empty(t, s.Shop.Ledger())
	manager.Type("#reason", "Only one item was damaged.")
	manager.Click("#edit")
	manager.Type(`[name="arg.amount"]`, "1800")
	manager.Click("#preview")
	manager.ClickText("Approve 1,800.00 EUR")

	customer.WaitText("I have refunded 1,800 EUR.")
	customer.WaitText("It succeeded.")
	card := strings.Join(strings.Fields(customer.Text(".status-card")), " ")
	assert.Contains(t, card, "Asked 5,000.00 EUR Approved 1,800.00 EUR")
	assert.Contains(t, card, "It succeeded. Reason given: Only one item was damaged.")
	assert.Equal(t, []string{apptest.RefundOf("1800")}, s.Shop.Bodies())

	auditor := pagetest.VisitAs(t, s, customer.Another(), "auditor", "/")
	auditor.ClickText("Export")
	file := auditor.Download(func() { auditor.ClickText("CSV") })
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file, "\ufeff"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 2)
	row := map[string]string{}
	for i, column := range rows[0] {
		row[column] = rows[1][i]
	}
	assert.Subset(t, row, map[string]string{
		"reviewers": "manager@example.com", "decision": "edited", "outcome": "succeeded",
		"original_arguments": apptest.RefundOf("5000"), "final_arguments": apptest.RefundOf("1800"),
	})
}

func TestAnswersStreamIntoTheChat(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	s.Model.Script(llmtest.Step{Text: "Hello there."})
	run := s.Say("customer", "", "Hi")
	tab := browser.New(t, s.URL)
	tab.Viewport(375, 667)
	tab.Zone("Asia/Kolkata")
	pagetest.VisitAs(t, s, tab, "customer", pagetest.PageOfChat(run))

	finish := make(chan struct{})
	s.Model.Script(llmtest.Step{Text: "Certainly I will ask for that.", Wait: finish, Calls: []llmtest.Call{apptest.Refund("5000")}})
	tab.Type("#message", "A refund, please")
	tab.ClickText("Send")
	tab.WaitText("Certainly")
	tab.Wait(`document.getElementById("message").value === ""`)
	assert.NotContains(t, tab.Text("body"), "ask for that")

	tab.Open(pagetest.PageOfChat(run))
	tab.WaitText("Certainly")
	tab.Type("#message", "Half a thou")
	close(finish)
	tab.WaitText("Waiting for review.")
	tab.WaitText("Sending a message withdraws the request")
	tab.FitsWidth()
	shown := tab.Text("#messages")
	assert.Equal(t, 1, strings.Count(shown, "Certainly"))
	assert.NotContains(t, shown, "is working")
	assert.Equal(t, "Half a thou", browser.Eval[string](tab, `document.getElementById("message").value`))
	assert.Contains(t, browser.Eval[string](tab, `document.querySelector(".status-card time").title`), "GMT+5:30")

	tab.ClickText("Withdraw")
	tab.WaitText("The request was withdrawn.")
	assert.Empty(t, s.Shop.Ledger())
}

func TestStopEndsAHangingAnswerAndKeepsWhatIsTyped(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), "limits: {runs_per_requester: 1}")
	s.Model.Script(llmtest.Step{Text: "Refunding now.", Calls: []llmtest.Call{apptest.Refund("150")}, Wait: make(chan struct{})})
	hanging, queued := s.Send("customer", "", "Refund me."), s.Send("customer", "", "Hello.")
	other := pagetest.VisitAs(t, s, browser.New(t, s.URL), "customer", "/chat/"+queued.ConversationID)
	other.WaitText("when one of your other chats is done")

	customer := pagetest.VisitAs(t, s, other.Another(), "customer", "/chat/"+hanging.ConversationID)
	customer.WaitText("Refunding")
	customer.Type("#message", "Never mind")
	customer.Axe()
	customer.Click("#stop button")
	customer.WaitText("You stopped this answer.")
	customer.Wait(`!document.querySelector("#stop button")`)
	assert.Equal(t, "Never mind", browser.Eval[string](customer, `document.getElementById("message").value`))
	other.WaitText("Done.")

	customer.ClickText("Try again")
	customer.WaitText("Done.")
	assert.Empty(t, s.Shop.Ledger())
}
