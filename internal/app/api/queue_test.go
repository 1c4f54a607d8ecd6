package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

// crowd is more requests than a user has turns, or room for bodies of 1 MiB.
const crowd = 24

// open sends the start of a request on a connection of its own.
func (d door) open(t *testing.T, request, token string, length int, start string) net.Conn {
	conn := ok(net.Dial("tcp", strings.TrimPrefix(d.URL, "http://")))(t)
	t.Cleanup(func() { _ = conn.Close() })
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n"+
		"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\r\n%s", request, token, length, start)
	require.NoError(t, err)
	return conn
}

func answerOn(t *testing.T, conn net.Conn) string {
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer res.Body.Close()
	return string(ok(io.ReadAll(res.Body))(t))
}

// othersGoOn has other people propose, read and approve a large call.
func (d door) othersGoOn(t *testing.T) {
	large := apptest.NewCall{Agent: "billing", Tool: "send_email", Arguments: approval.Arguments(`{"body":"` + strings.Repeat("a", 200<<10) + `"}`)}
	held := ok(d.as("customer2").Propose(t.Context(), large))(t)
	assert.Equal(t, approval.Approved, ok(d.as("manager").Decide(t.Context(), held.ID, apptest.Approve()))(t).Decision)
}

func TestUnfinishedBodiesHoldUpNobodyAndAreAllServed(t *testing.T) {
	for request, body := range map[string]string{
		"POST /api/v1/calls?wait": `{"agent":"billing","tool":"lookup_order","arguments":{"order":"%d"}}`,
		"POST /mcp/billing":       `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"lookup_order","arguments":{"order":"%d"}}}`,
	} {
		t.Run(request, func(t *testing.T) {
			d := newDoor(t)
			const sent = 48 << 10
			customer := d.as("customer")
			var conns []net.Conn
			for i := range crowd {
				conns = append(conns, d.open(t, request, customer.Token, approval.MaxBody, fmt.Sprintf("%-*s", sent, fmt.Sprintf(body, i))))
			}
			d.othersGoOn(t)
			ok(customer.Propose(t.Context(), refund("5000")))(t)

			for _, conn := range conns {
				go func() { _, _ = io.WriteString(conn, strings.Repeat(" ", approval.MaxBody-sent)) }() // a failure shows in the answer
			}
			for _, conn := range conns {
				assert.Contains(t, answerOn(t, conn), `"outcome":"succeeded"`)
			}
		})
	}
}

func TestUnreadAnswersHoldUpNobodyElse(t *testing.T) {
	d := newDoor(t)
	d.Shop.Handle("lookup_order", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("a", approval.MaxResult)) })
	for i := range 8 { // more than the network buffers
		d.Finished(d.Propose("customer", "lookup_order", fmt.Sprintf(`{"order":"%d"}`, i)).ID)
	}
	customer := d.as("customer")
	var conns []net.Conn
	for range crowd {
		conns = append(conns, d.open(t, "GET /api/v1/calls", customer.Token, 0, ""))
	}
	d.othersGoOn(t)

	for _, conn := range conns {
		require.NoError(t, conn.Close())
	}
	assert.Len(t, ok(customer.Calls(t.Context(), nil))(t).Calls, 8)
}

func TestWaitingRequestsHoldNoTurn(t *testing.T) {
	d := newDoor(t)
	customer := d.Client("customer")
	var answers []func() (approval.Call, error)
	for i := range crowd {
		call := apptest.NewCall{Agent: "billing", Tool: "send_email", Arguments: approval.Arguments(email(i))}
		answers = append(answers, later(func() (approval.Call, error) { return customer.Waiting().Propose(t.Context(), call) }))
	}
	var held []approval.Call
	apptest.Eventually(t, "all are proposed", func() bool {
		held = ok(customer.Calls(t.Context(), nil))(t).Calls
		return len(held) == crowd
	})
	for _, c := range held {
		ok(customer.Withdraw(t.Context(), c.ID))(t)
	}
	for _, answer := range answers {
		assert.Equal(t, approval.Withdrawn, ok(answer())(t).Decision)
	}
}
