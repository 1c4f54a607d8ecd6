package gateway_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

func (r reply) problem(t *testing.T) apptest.Problem {
	t.Helper()
	var p apptest.Problem
	require.NoError(t, json.Unmarshal([]byte(r.body), &p), r.body)
	assert.Equal(t, "application/problem+json", r.header.Get("Content-Type"))
	assert.Equal(t, r.status, p.Status)
	return p
}

func TestWrongTokenAgentOrBodyIsRefusedAndMakesNoCall(t *testing.T) {
	s := start(t)
	token, refund := s.Token("customer"), toolCall("issue_refund", apptest.RefundOf("5"))
	for name, tc := range map[string]struct {
		agent, token, body string
		status             int
		code               approval.Code
		cause              string
	}{
		"no token":          {"billing", "", refund, 401, approval.Unauthenticated, "Bearer"},
		"wrong token":       {"billing", "cs_wrong", refund, 401, approval.Unauthenticated, "unknown"},
		"a stranger's look": {"nobody", "", refund, 401, approval.Unauthenticated, "Bearer"},
		"wrong scope":       {"billing", s.Token("manager", approval.ScopeDecide), refund, 403, approval.Forbidden, `scope "use"`},
		"wrong role":        {"billing", s.Token("auditor"), refund, 403, approval.Forbidden, "roles"},
		"agent with models": {"support", token, refund, 403, approval.Forbidden, "has models"},
		"unknown agent":     {"nobody", token, refund, 404, approval.NotFound, `"nobody"`},
		"no agent":          {"", token, refund, 404, approval.NotFound, "no agent"},
		"empty body":        {"billing", token, "", 400, approval.BadRequest, "not valid JSON"},
		"cut-off body":      {"billing", token, refund[:len(refund)-1], 400, approval.BadRequest, "not valid JSON"},
		"two messages":      {"billing", token, refund + refund, 400, approval.BadRequest, "not valid JSON"},
		"batch":             {"billing", token, "[" + refund + "]", 400, approval.BadRequest, "Batches"},
		"not JSON-RPC":      {"billing", token, `{"tool":"issue_refund"}`, 400, approval.BadRequest, "JSON-RPC"},
		"endless nesting":   {"billing", token, toolCall("send_email", nested(2000)), 400, approval.BadRequest, "depth"},
		"too large":         {"billing", token, refund + strings.Repeat(" ", approval.MaxBody), 413, approval.TooLarge, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			r := client{t, s.URL + "/mcp/" + tc.agent, tc.token}.post(tc.body)
			p := r.problem(t)
			assert.Equal(t, []any{tc.status, tc.code}, []any{p.Status, p.Code})
			assert.Contains(t, p.Detail, tc.cause)
			assert.Equal(t, tc.status == 401, r.header.Get("WWW-Authenticate") != "")
		})
	}
	c := clientOf(t, s, "customer")
	for _, params := range []string{``, `,"params":null`, `,"params":[]`, `,"params":{"name":5}`} {
		assert.NotContains(t, c.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call"`+params+`}`).body, `"result"`)
	}
	assert.Equal(t, http.StatusBadRequest, c.post(strings.Replace(refund, `"id":1,`, "", 1)).status, "a call that wants no answer")
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		r, err := c.send(t.Context(), method, refund)
		require.NoError(t, err)
		assert.Equal(t, http.StatusMethodNotAllowed, r.status)
	}
	assert.Empty(t, calls(s))
	assert.Empty(t, s.Shop.Ledger())
}

func nested(levels int) string {
	return `{"a":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + `}`
}

func TestArgumentsReachTheEngineAsTheyWereSent(t *testing.T) {
	s := start(t, noHold)
	c := clientOf(t, s, "customer")

	for name, tc := range map[string]struct{ tool, arguments, cause string }{
		"repeated key":    {"issue_refund", `{"order":"A1", "amount":5000, "amount":1}`, "amount"},
		"other case":      {"issue_refund", `{"order":"A1","amount":1,"Amount":5000}`, "mount"},
		"rounded number":  {"issue_refund", apptest.RefundOf("2000.0000000000000001"), "amount"},
		"huge number":     {"issue_refund", apptest.RefundOf("1e400"), "amount"},
		"number as text":  {"issue_refund", apptest.RefundOf(`"5"`), "amount"},
		"half a pair":     {"lookup_order", `{"order":"\ud800"}`, "order"},
		"null":            {"send_email", `null`, "object"},
		"array":           {"send_email", `[]`, "object"},
		"too deep":        {"send_email", nested(40), "32"},
		"unknown tool":    {"drop_tables", `{}`, `no tool named "drop_tables"`},
		"nameless tool":   {"", `{}`, "no tool named"},
		"external tool":   {"send_wire", `{"amount":5}`, "only through the API"},
		"too large a one": {"send_email", `{"body":"` + strings.Repeat("x", approval.MaxArguments) + `"}`, "256 KiB"},
	} {
		a := c.call(tc.tool, tc.arguments)
		assert.True(t, a.IsError, name)
		assert.Contains(t, a.Text, tc.cause, name)
		stored := s.Call(a.ID)
		assert.Equal(t, approval.Invalid, stored.Decision, name)
		assert.Equal(t, approval.Prefix(tc.arguments, 4<<10), string(stored.Arguments), name)
	}
	require.Empty(t, s.Shop.Ledger())

	const exact = `{"order":"<A&1> \u00e9","amount":500.10,"ledger":9007199254740993,"tags":[true,1e2]}`
	c.url += "/"
	a := c.post("\uFEFF" + toolCall("issue_refund", exact) + "\r\n").answer(t)
	assert.Equal(t, answer{Text: "issue_refund done", ID: a.ID, URL: s.URL + "/calls/" + a.ID, Decision: approval.Allowed, Outcome: approval.Succeeded}, a)
	assert.Equal(t, []apptest.Execution{{Tool: "issue_refund", Body: exact, Key: a.ID, Requester: "customer@example.com"}}, s.Shop.Ledger())

	bare := c.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"send_email"}}`).answer(t)
	assert.Equal(t, approval.Arguments(`{}`), s.Call(bare.ID).Arguments)
}

func TestLimitsStopAFlood(t *testing.T) {
	s := start(t, noHold, `limits: {requests_per_minute: 4, pending_per_requester: 1}`)
	c := clientOf(t, s, "customer")
	held := c.refund("5000")
	refused := c.refund("6000")
	assert.True(t, refused.IsError)
	assert.Contains(t, refused.Text, "pending_per_requester")
	assert.Equal(t, held.ID, c.refund("5000").ID, "a repeat adds nothing to the inbox")

	var r reply
	apptest.Eventually(t, "a request is refused", func() bool {
		r = c.post(toolCall("issue_refund", apptest.RefundOf("5000")))
		return r.status != http.StatusOK
	})
	assert.Equal(t, approval.RateLimited, r.problem(t).Code)
	assert.Equal(t, "15", r.header.Get("Retry-After"))
	assert.Len(t, calls(s), 1)
}
