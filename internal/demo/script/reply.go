package script

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/demo/shop"
)

// reply is one response: words, and perhaps calls.
type reply struct {
	text  string
	calls []call
}

func say(format string, args ...any) reply { return reply{text: fmt.Sprintf(format, args...)} }

func (r reply) and(t tool, action shop.Action) reply {
	r.calls = append(r.calls, call{tool: t, Action: action})
	return r
}

// ask makes calls that change something, and announces them.
func ask(calls ...call) reply {
	subjects := make([]string, len(calls))
	for i, c := range calls {
		subjects[i] = c.subject()
	}
	return reply{"I'll request " + strings.Join(subjects, " and ") + ".", calls}
}

const help = `I'm a script, not a language model, so I understand only a few requests:

- Show my orders
- Refund 150 on order 1002
- Cancel order 1004
- Deliver order 1004 to 9 Example Road
- Email the invoice for order 1001 to accounts@example.com
- Any news?`

// mostAtOnce keeps a pasted list of numbers from becoming a flood of calls.
const mostAtOnce = 5

func (c *conversation) reply() reply {
	if len(c.fresh) > 0 {
		return c.afterResults()
	}
	w := c.wish
	switch {
	case w.intent == unclear:
		return say(help)
	case w.intent == thanks:
		return say("You're welcome. Is there anything else?")
	case w.intent == wantsNothing:
		return c.leaveIt()
	case w.intent == wantsNews:
		return c.news()
	case w.intent == wantsEmail:
		return w.email()
	case len(w.orders) == 0:
		return say("Let me fetch your orders.").and(listOrders, shop.Action{})
	case len(w.orders) > mostAtOnce:
		return say("Please name at most %d orders at a time.", mostAtOnce)
	case w.intent == wantsRefund && len(w.amounts) > 0:
		return w.refund()
	case w.intent == wantsCancellation:
		return ask(w.forEachOrder(cancelOrder)...)
	case w.intent == wantsNewAddress && w.address == "":
		return say("What is the new address?")
	case w.intent == wantsNewAddress:
		return ask(w.forEachOrder(changeAddress)...)
	}
	return reply{"Let me look that up.", w.forEachOrder(lookupOrder)}
}

func (w wish) forEachOrder(t tool) []call {
	calls := make([]call, len(w.orders))
	for i, order := range w.orders {
		calls[i] = call{tool: t, Action: shop.Action{Order: order, Address: w.address}}
	}
	return calls
}

func (w wish) refund() reply {
	if len(w.amounts) != len(w.orders) {
		return say("I can't tell which amount goes with which order. Please write it like this: Refund 150 on order %s.", w.orders[0])
	}
	calls := w.forEachOrder(issueRefund)
	for i, typed := range w.amounts {
		var err error
		if calls[i].Amount, err = parseAmount(typed); err != nil {
			return say("I couldn't use that amount. %s", err)
		}
	}
	return ask(calls...)
}

func (w wish) email() reply {
	if w.to == "" {
		return say("Which email address should I write to?")
	}
	about := "your account"
	if len(w.orders) > 0 {
		about = "order " + w.orders[0]
	}
	body := cmp.Or(w.body, "Our customer has asked us to send you the paperwork for "+strings.Replace(about, "your", "their", 1)+".")
	return ask(call{tool: sendEmail, Action: shop.Action{
		To: w.to, Subject: "About " + about, Body: "Hello,\n\n" + body + "\n\nKind regards,\nThe sample shop",
	}})
}

func (c *conversation) leaveIt() reply {
	if slices.ContainsFunc(c.calls, (*call).waiting) {
		return say("All right. I can't take back a request that is already waiting, but you can: use Withdraw on its card.")
	}
	return say("All right, I'll do nothing more.")
}

func (c *conversation) news() reply {
	requests := slices.DeleteFunc(slices.Clone(c.calls), func(made *call) bool { return made.tool.onlyReads() })
	if len(requests) == 0 {
		return say("You haven't asked me for anything in this conversation yet, so nothing here is waiting.")
	}
	return reply{text: reports(requests[max(0, len(requests)-mostAtOnce):])}
}

// afterResults reports them, and goes on with a wish that needed them.
func (c *conversation) afterResults() reply {
	text, last := reports(c.fresh), c.fresh[len(c.fresh)-1]
	orders := ordersIn(c.fresh)
	switch {
	case len(orders) == 0 || !c.wish.changesSomething():
	case last.tool == listOrders:
		text += "\n\nWhich order do you mean?"
	case c.wish.inFull:
		return refundTheRest(orders, text)
	default:
		text += "\n\nHow much should I refund?"
	}
	return reply{text: text}
}

func refundTheRest(orders []shop.Order, found string) reply {
	var calls []call
	for _, o := range orders {
		if left := o.Refundable(); left.IsPositive() {
			calls = append(calls, call{tool: issueRefund, Action: shop.Action{Order: o.Number, Amount: json.Number(left.String())}})
		}
	}
	if len(calls) == 0 {
		return say("%s\n\nNothing is left to refund.", found)
	}
	return ask(calls...)
}
