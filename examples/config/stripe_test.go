package config_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/pagetest"
)

func withStripe(t *testing.T) (gate, *stripe) {
	t.Parallel()
	s := newStripe(t)
	return serve(t, "stripe-refund.yaml", "refund_charge", s.mock, variables()), s
}

func ofCharge(currency string, amount int) string {
	return fmt.Sprintf(`{"charge":"ch_%s","amount":%d,"justification":"It arrived broken."}`, currency, amount)
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestStripeRefundsWhatWasEdited(t *testing.T) {
	g, s := withStripe(t)
	c := g.propose(ofCharge("jpy", 50000))
	assert.Contains(t, pagetest.SignedIn(t, g.Stack, "manager").Get(pagetest.PageOfCall(c)).Text(), "It arrived broken.")
	assert.Empty(t, s.done())
	g.ends(g.decide("manager", c, apptest.Edit(ofCharge("jpy", 30000))), approval.Succeeded, "re_1")
	g.ends(g.propose(`{"charge":"ch_eur","amount":1250,"reason":"duplicate","justification":"Charged twice."}`), approval.Succeeded, "duplicate")
	assert.Equal(t, []string{"30000 jpy", "1250 eur"}, s.done())
	s.meanwhile(func() { assert.Equal(t, map[string]string{"countersign_call": c.ID}, s.refunds["re_1"].Metadata) })
}

func TestStripeAmountsAreShownAsStripeCountsThem(t *testing.T) {
	g, _ := withStripe(t)
	director := pagetest.SignedIn(t, g.Stack, "director")
	for currency, want := range map[string]string{
		"eur": "500.00 EUR", "jpy": "50,000 JPY", "kwd": "50.000 KWD", "isk": "500.00 ISK", "ugx": "500.00 UGX", "mga": "50,000 MGA",
	} {
		assert.Contains(t, director.Get(pagetest.PageOfCall(g.propose(ofCharge(currency, 50000)))).Text(), "Approve "+want)
	}
}

func TestStripeAmountsAreTypedInWholeUnits(t *testing.T) {
	g, s := withStripe(t)
	for _, currency := range []string{"eur", "jpy", "isk", "mga"} {
		g.ends(g.editInForm("director", g.propose(ofCharge(currency, 50000)), "amount", "120"), approval.Succeeded, "")
	}
	assert.Equal(t, []string{"12000 eur", "120 jpy", "12000 isk", "120 mga"}, s.done())
}

func TestStripeLimitsAreByCurrency(t *testing.T) {
	g, s := withStripe(t)
	assert.Equal(t, approval.Allowed, g.propose(ofCharge("jpy", 7000)).Decision)
	assert.Equal(t, approval.Pending, g.propose(ofCharge("eur", 7000)).Decision)
	g.ends(g.approved(ofCharge("jpy", 250000)), approval.Succeeded, "")
	for _, c := range []approval.Call{g.propose(ofCharge("eur", 250000)), g.propose(ofCharge("isk", 500))} {
		assert.Equal(t, approval.NotFound, approval.CodeOf(g.refusal(c, apptest.Approve())), "beyond the grant")
		g.ends(g.decide("director", c, apptest.Approve()), approval.Succeeded, "")
	}
	assert.Equal(t, []string{"7000 jpy", "250000 jpy", "250000 eur", "500 isk"}, s.done())
}

func TestStripeRefundsThatArePendingEndAsStripeSays(t *testing.T) {
	g, s := withStripe(t)
	for i, story := range []struct {
		first, last string
		want        approval.Outcome
	}{
		{"pending", "succeeded", approval.Succeeded},
		{"pending", "failed", approval.Failed},
		{"requires_action", "canceled", approval.Failed},
	} {
		s.meanwhile(func() { s.firstStatus = story.first })
		c := g.approved(ofCharge("eur", 10000+i))
		g.ends(c, approval.Accepted, story.first)
		g.ends(g.poll(c), approval.Accepted, story.first)
		s.meanwhile(func() { s.refunds[fmt.Sprint("re_", i+1)].Status = story.last })
		g.ends(g.poll(c), story.want, story.last)
	}
	assert.Len(t, s.done(), 3)
}

func TestStripeRefundsThatFailInA200OrAfterSucceeding(t *testing.T) {
	g, s := withStripe(t)
	c := g.approved(ofCharge("eur", 10000))
	_, err := g.Engine.Correct(t.Context(), g.Actor("manager"), c.ID, apptest.Found(approval.Failed, "The bank sent it back."))
	require.NoError(t, err)
	assert.Equal(t, approval.Failed, g.Call(c.ID).Outcome)

	s.meanwhile(func() { s.firstStatus = "failed" })
	g.ends(g.approved(ofCharge("eur", 20000)), approval.Failed, "re_2")
	g.ends(g.decide("director", g.propose(ofCharge("isk", 550)), apptest.Approve()), approval.Failed, "divisible by 100")
	assert.Len(t, s.done(), 2)
}

func TestStripeIsNotAskedForWhatWasRefundedByHand(t *testing.T) {
	g, s := withStripe(t)
	c := g.propose(ofCharge("eur", 150000))
	s.meanwhile(func() { s.charges["ch_eur"].Refunded = 400000 })
	g.ends(g.decide("manager", c, apptest.Approve()), approval.NotRun, "more than is left")
	assert.Equal(t, approval.Blocked, g.propose(ofCharge("eur", 100001)).Decision)
	assert.Equal(t, approval.Blocked, g.propose(ofCharge("missing", 100)).Decision)
	assert.Empty(t, s.done())
}

func TestStripeRefundsOnceWhenItsReplyIsLost(t *testing.T) {
	g, s := withStripe(t)
	s.expect(lostReply)
	c := g.propose(ofCharge("eur", 1250))
	g.ends(c, approval.Succeeded, "re_1")
	assert.Equal(t, 2, g.Call(c.ID).Attempts)
	assert.Equal(t, []string{"1250 eur"}, s.done())
}

func TestStripeMockRefuses(t *testing.T) {
	s := newStripe(t)
	send := func(body string, headers ...string) string {
		usual := []string{"Authorization", basic(secret, ""), "Content-Type", "application/x-www-form-urlencoded"}
		return s.send(t, http.MethodPost, "/v1/refunds", body, append(usual, headers...)...)
	}
	assert.Contains(t, send("charge=ch_eur&amount=1", "Idempotency-Key", "k"), "200 OK")
	assert.Contains(t, send("charge=ch_eur&amount=2", "Idempotency-Key", "k"), "idempotency_error")
	assert.Contains(t, send("charge=ch_eur&amount=1&justification=x"), "unknown parameter")
	assert.Contains(t, send("charge=ch_eur&amount=1&metadata={}"), "unknown parameter")
	assert.Contains(t, send("charge=ch_eur&amount=1&reason="), "Invalid reason")
	assert.Contains(t, send("charge=ch_eur&amount=12.50"), "integer")
	assert.Contains(t, send("charge=ch_eur&amount=500000"), "greater")
	assert.Contains(t, send("{}", "Content-Type", "application/json"), "must be a form")
	assert.Contains(t, send("charge=ch_eur&amount=1", "Authorization", basic("other", "")), "401")
	assert.Len(t, s.done(), 1)
}
