package api_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

func TestBadRequestsNameTheirCauseAndCreateNothing(t *testing.T) {
	d := newDoor(t)
	client, auditor := d.as("customer"), d.as("auditor")
	const call, run = `{"agent":"billing","tool":"lookup_order","arguments":{"order":"A1"}`, `{"agent":"support","message":"Hi."`
	long := strings.Repeat("a", approval.MaxMessage+1)
	for _, tc := range []struct {
		request, body string
		status        int
		detail        string
	}{
		{"GET ", "", 404, "no such route"},
		{"GET /nothing", "", 404, "no such route"},
		{"GET /calls/", "", 404, "no such route"},
		{"DELETE /calls", "", 405, "GET, POST"},
		{"GET /calls/x/decision", "", 405, "POST"},
		{"GET /calls/%00%ff", "", 404, "no such call"},
		{"GET /calls?status=pending", "", 400, `"status" is not a parameter`},
		{"GET /calls?decision=open", "", 400, "pending"},
		{"GET /calls?outcome=failed&Outcome=unknown", "", 400, "only once"},
		{"GET /calls?limit=0", "", 400, "limit"},
		{"GET /calls?after=x", "", 400, "after"},
		{"GET /calls?tool=%zz", "", 400, "query"},
		{"POST /calls?wait=61", call + `}`, 400, "0 to 60"},
		{"POST /calls?wait=-1", call + `}`, 400, "0 to 60"},
		{"POST /calls?wait=NaN", call + `}`, 400, "0 to 60"},
		{"POST /calls", "", 400, "agent is missing"},
		{"POST /calls", `{"agent":"billing"}`, 400, "tool is missing"},
		{"POST /calls", call, 400, "ends too early"},
		{"POST /calls", call + `,}`, 400, "not valid JSON"},
		{"POST /calls", call + `}{}`, 400, "more after the object"},
		{"POST /calls", `agent=billing`, 400, "not valid JSON"},
		{"POST /calls", "\xff\xfe{\x00}\x00", 400, "UTF-8"},
		{"POST /calls", `[]`, 400, "must be a JSON object"},
		{"POST /calls", call + `,"onBehalfOf":"x"}`, 400, `unknown field, "onbehalfof"`},
		{"POST /calls", call + `,"tool":"send_email"}`, 400, `"tool" twice`},
		{"POST /calls", call + `,"Arguments":{}}`, 400, `"arguments" twice`},
		{"POST /calls", call + `,"context":7}`, 400, "context must be a string"},
		{"POST /calls", call + `,"metadata":{"n":7}}`, 400, `"n" is not one`},
		{"POST /calls", call + `,"metadata":{"n":"1","n":"2"}}`, 400, `"n" twice`},
		{"POST /calls", call + `,"context":"` + long + `"}`, 413, "64 KiB"},
		{"POST /calls", `{"agent":"nobody","tool":"lookup_order"}`, 404, `no agent named "nobody"`},
		{"POST /calls", `{"agent":"support","tool":"lookup_order"}`, 403, "has models"},
		{"POST /runs", `{"agent":"billing","message":"Hi."}`, 403, "no models"},
		{"POST /runs", `{"agent":"support","message":" \r\n"}`, 400, "message is empty"},
		{"POST /runs", `{"agent":"support","message":"` + long + `"}`, 413, "64 KiB"},
		{"POST /runs", run + `,"conversation_id":"x"}`, 404, "no such conversation"},
		{"POST /runs", run + `,"tool_choice":"tool"}`, 400, "tool_choice must be"},
		{"POST /runs", run + `,"tool_choice":{"name":"lookup_order"}}`, 400, "tool_choice must be"},
		{"POST /runs", run + `,"tool_choice":{"tool":"x"}}`, 400, "no tool named"},
		{"POST /calls/x/claim", `{"revision":1.5}`, 400, "whole number"},
		{"POST /calls/x/decision", `{"action":`, 400, "ends too early"},
	} {
		problem := bodyOf[apptest.Problem](t, tc.status, do(t, client, tc.request, tc.body))
		assert.Contains(t, problem.Detail, tc.detail, "%s %.80s", tc.request, tc.body)
		assert.Equal(t, tc.status, problem.Status)
	}
	assert.Equal(t, "GET, POST", do(t, client, "PUT /calls", "").Header.Get("Allow"))
	no(client.WithKey(long[:approval.MaxName+1]).Propose(t.Context(), refund("1")))(t, approval.BadRequest)
	assert.Empty(t, ok(auditor.Calls(t.Context(), nil))(t).Calls)
	assert.Empty(t, d.Model.Requests())
}

func TestBadArgumentsMakeAnInvalidCall(t *testing.T) {
	d := newDoor(t)
	client := d.as("customer")
	nested := func(levels int) string {
		return `{"a":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + `}`
	}
	for _, tc := range []struct{ tool, arguments, reason string }{
		{"Lookup_Order", `{"order":"A1"}`, "no tool named"},
		{"send_email", `null`, "one JSON object"},
		{"send_email", `[]`, "one JSON object"},
		{"send_email", `"{}"`, "one JSON object"},
		{"issue_refund", `{"order":"A1"}`, "amount"},
		{"issue_refund", apptest.RefundOf(`"5000"`), "amount"},
		{"issue_refund", apptest.RefundOf(`5000,"amount":1`), "twice"},
		{"issue_refund", apptest.RefundOf(`1,"Amount":5000`), "letter case"},
		{"issue_refund", apptest.RefundOf(`1e400`), "exactly"},
		{"issue_refund", apptest.RefundOf(`2000.0000000000000001`), "exactly"},
		{"lookup_order", "{\"order\":\"\xff\"}", "Unicode"},
		{"send_email", nested(approval.MaxDepth), "32 levels"},
		{"send_email", nested(20_000), "32 levels"},
		{"send_email", `{"body":"` + strings.Repeat("a", approval.MaxArguments) + `"}`, "256 KiB"},
	} {
		reply := do(t, client, "POST /calls?wait", `{"agent":"billing","tool":"`+tc.tool+`","arguments":`+tc.arguments+`}`)
		call := bodyOf[approval.Call](t, http.StatusCreated, reply)
		assert.Equal(t, approval.Invalid, call.Decision, "%.80s", tc.arguments)
		assert.Contains(t, call.Reason, tc.reason)
	}
	assert.Empty(t, d.Shop.Ledger())
}

func TestUntidyInputIsReadAsClean(t *testing.T) {
	d := newDoor(t)
	body := "\uFEFF{\r\n \"Agent\" : \" Billing \",\r\n \"TOOL\": \" issue_refund\",\r\n \"context\": null,\r\n" +
		" \"arguments \" :\r\n { \"order\": \"A1\", \"amount\": 1.50 }\r\n}\r\n"
	req := ok(http.NewRequestWithContext(t.Context(), http.MethodPost, d.URL+"/api/v1/calls?Wait=60s", strings.NewReader(body)))(t)
	req.Header.Set("Authorization", "bearer  "+d.Token("customer")+" ")
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded") // what curl -d sends
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.Equal(t, http.StatusCreated, resp.StatusCode)
	assert.Equal(t, []string{apptest.RefundOf("1.50")}, d.Shop.Bodies())
}

func TestBodyLimit(t *testing.T) {
	d := newDoor(t)
	client := d.as("customer")
	call := `{"agent":"billing","tool":"send_email"}`
	full := call + strings.Repeat(" ", approval.MaxBody-len(call))
	assert.Equal(t, http.StatusCreated, do(t, client, "POST /calls", full).Status)

	// Neither request is ever finished, so the answer cannot have waited for the rest.
	for _, rest := range []string{
		"Content-Length: 1000000000\r\n\r\n",
		fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s \r\n", len(full)+1, full),
	} {
		conn := ok(net.Dial("tcp", strings.TrimPrefix(d.URL, "http://")))(t)
		require.NoError(t, conn.SetDeadline(time.Now().Add(apptest.Patience/2)))
		ok(io.WriteString(conn, "POST /api/v1/calls HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer "+client.Token+"\r\n"+rest))(t)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		assert.Equal(t, http.StatusRequestEntityTooLarge, resp.StatusCode)
		assert.Contains(t, string(ok(io.ReadAll(resp.Body))(t)), "1 MiB")
		require.NoError(t, errors.Join(resp.Body.Close(), conn.Close()))
	}
}
