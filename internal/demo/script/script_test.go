package script_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/demo/script"
	"countersign/internal/llm"
	"countersign/internal/llm/compatible"
)

const grinder = `{"order":"1002","item":"Grinder","status":"delivered","paid":890,"refunded":40.5}`

// chat is a conversation with the script, through the ordinary adapter.
type chat struct {
	t      *testing.T
	model  llm.Model
	req    llm.Request
	drafts int
}

func newChat(t *testing.T) *chat {
	server := httptest.NewServer(script.Model{IsOrder: func(n string) bool { return n >= "1001" && n <= "1005" && len(n) == 4 }})
	t.Cleanup(server.Close)
	return &chat{t: t, model: compatible.New(config.Provider{BaseURL: server.URL}), req: llm.Request{Model: "m", Tools: []llm.Tool{{Name: "any"}}}}
}

// say returns the calls that a message leads to or, with none, the answer.
// Lookups get their results; any other call is left waiting.
func (c *chat) say(text string) string {
	c.req.Messages = append(c.req.Messages, llm.Message{Text: text})
	for {
		reply, _, err := llm.Ask(c.t.Context(), c.model, c.req, func(string) { c.drafts++ })
		require.NoError(c.t, err)
		step := llm.Message{Assistant: true, Text: reply.Text}
		var requests []string
		for _, call := range reply.Calls {
			result, reads := map[string]string{"lookup_order": grinder, "list_orders": "[" + grinder + "]"}[call.Name]
			if !reads {
				result, requests = "This call is still waiting.", append(requests, call.Name+call.Arguments)
			}
			step.Calls = append(step.Calls, llm.Call{ModelCall: call, Result: approval.ModelResult{Text: result}})
		}
		c.req.Messages = append(c.req.Messages, step)
		if len(requests) > 0 {
			return strings.Join(requests, " ")
		} else if len(reply.Calls) == 0 {
			return reply.Text
		}
	}
}

func refund(order, amount string) string {
	return `issue_refund{"order":"` + order + `","amount":` + amount + `}`
}

// last plays messages that are separated by |, and returns what the last led to.
func last(t *testing.T, messages string) (got string) {
	c := newChat(t)
	for text := range strings.SplitSeq(messages, "|") {
		got = c.say(text)
	}
	return got
}

func TestARefundIsUnderstoodAsPeopleTypeIt(t *testing.T) {
	for _, messages := range []string{
		"Refund 5000 on order 1001",
		"  REFUND 5000 ON ORDER 1001.\r\n",
		"please refund €5,000 for order #1001",
		"Can I get a refund of 5 000 EUR on order no. 1001?",
		"refund 5\u00a0000,00 € on 1001",
		"order 1001: refund 5,000.00",
		"Refund order 1001, 5000 euros",
		"Refund order 1001 5000",
		"refund 1001 5000",
		"refund 5k on #1001",
		"refund EUR5000 order1001",
		"I'd like my money back: 5000 for order number 1001",
		"Refund 5000 on order 1001, all 3 groups leak and it came 12 days late on 2025-03-04",
		"I've been waiting for 2 weeks, so please refund 5000 on order 1001",
		"It has not arrived yet. Can I get a refund of 5000 on order 1001?",
		"It doesn't work and I don't want it. Refund 5000 on order 1001",
		"Refund 5000|1001",
		"Refund 5000|It's the one with order number 1001, thanks",
		"I want a refund|order 1001|5000 please",
		"Refund 5.000 on order 1001|5000",
		"Show order 1001|Refund 5000 on it",
		"Refund 10 on order 1002|Refund 5000 on order 1001",
	} {
		assert.Equal(t, refund("1001", "5000"), last(t, messages), messages)
	}
}

func TestOtherRequests(t *testing.T) {
	for messages, want := range map[string]string{
		"Refund 12,50 on order 1002":                           refund("1002", "12.5"),
		"Refund 1003 on order 1001":                            refund("1001", "1003"),
		"Refund 20 on order ab-77":                             refund("AB-77", "20"),
		"Refund order 1002 in full":                            refund("1002", "849.5"),
		"Refund order 1002|all of it":                          refund("1002", "849.5"),
		"Refund 10 on order 1002 and 3000 on order 1001":       refund("1002", "10") + " " + refund("1001", "3000"),
		"Refund 10 on 1002 and 3000 on order 1001":             refund("1002", "10") + " " + refund("1001", "3000"),
		"cancel 1004":                                          `cancel_order{"order":"1004"}`,
		"Cancel my order|1004":                                 `cancel_order{"order":"1004"}`,
		"Deliver order 1004 to 9 Example Road.":                `change_address{"order":"1004","address":"9 Example Road"}`,
		"I want to change the address of order 1004|9 Main St": `change_address{"order":"1004","address":"9 Main St"}`,
		"Send the invoice for order 1001|a1@example.com":       `send_email{"to":"a1@example.com","subject":"About order 1001"`,
		"Email a@example.com saying I don't want a refund":     `send_email{"to":"a@example.com","subject":"About your account","body":"Hello,\n\nI don't want a refund`,
	} {
		assert.True(t, strings.HasPrefix(last(t, messages), want), "%s gave %s", messages, last(t, messages))
	}
}

func TestWhatIsUnclearLeadsToAQuestionAndNoRequest(t *testing.T) {
	for messages, want := range map[string]string{
		"hello":                                "I'm a script",
		"I want a refund":                      "Which order",
		"Refund 150":                           "Which order",
		"Refund order 1002":                    "How much",
		"Refund order 1002, all cups broke":    "How much",
		"Refund 50% on order 1002":             "How much",
		"Refund five hundred on order 1002":    "How much",
		"Refund order 1002, 3 were broken":     "How much",
		"Refund 1.800 on order 1001":           "could mean 1800 or 1.8",
		"Refund $50 on order 1002":             "in EUR",
		"Refund 0 on order 1002":               "more than zero",
		"Refund -5 on order 1002":              "more than zero",
		"Refund 1.2345 on order 1002":          "at most 2 decimals",
		"Refund €10 or €20 on order 1002":      "which amount",
		"Don't refund 100 on order 1002":       "do nothing",
		"Refund 50|never mind|1002":            "Order 1002: Grinder",
		"Refund 50|Show me order 1002":         "Order 1002: Grinder",
		"What is the status of order 1002?":    "40.50 EUR has been refunded",
		"Any news?":                            "nothing here is waiting",
		"Refund 5000 on order 1001|any news?":  "still waiting",
		"Refund 5000 on order 1001|thanks":     "welcome",
		"Refund 5000 on order 1001|never mind": "Withdraw",
		"Refund 5000 on order 1001|Was my refund of 5000 on order 1001 approved?": "still waiting",
		"Refund 5000 on order 1001|Cancel that refund":                            "Withdraw",
		"Cancel #1 #2 #3 #4 #5 #6":                                                "at most 5",
	} {
		got := last(t, messages)
		assert.Contains(t, got, want, messages)
		assert.NotContains(t, got, "{", messages)
	}
}

func TestWordsAreStreamed(t *testing.T) {
	c := newChat(t)
	answer := c.say("hello")
	assert.Equal(t, strings.Count(answer, " ")+1, c.drafts)
}

func TestNoCallIsMadeUnderChoiceNone(t *testing.T) {
	c := newChat(t)
	c.req.Choice.Mode = approval.ChoiceNone
	assert.Contains(t, c.say("Refund 50 on order 1002"), "done nothing")
}
