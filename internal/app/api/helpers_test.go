package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// door is a stack whose clients hold every exchange against openapi.yaml.
type door struct{ *apptest.Stack }

func newDoor(t *testing.T, overlays ...string) door {
	t.Parallel()
	return door{apptest.New(t, dbtest.SQLite(t), overlays...)}
}

func onBoth(t *testing.T, overlay string, test func(*testing.T, door)) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) { test(t, door{apptest.New(t, db, overlay)}) })
}

func (d door) as(name string, scopes ...approval.Scope) apptest.Client {
	return d.described(d.Client(name, scopes...))
}

func (d door) described(c apptest.Client) apptest.Client {
	c.HTTP = &http.Client{Transport: described{d.T}}
	return c
}

// do sends a request such as "POST /calls", with the body as it is.
func do(t *testing.T, c apptest.Client, request, body string) apptest.Reply {
	t.Helper()
	method, target, _ := strings.Cut(request, " ")
	reply, err := c.Do(t.Context(), method, target, []byte(body))
	require.NoError(t, err)
	return reply
}

// ok returns a function that takes a client's results and requires success.
func ok[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return v
	}
}

// no is ok for a refusal with the code, and gives its detail.
func no[T any](_ T, err error) func(*testing.T, approval.Code) string {
	return func(t *testing.T, code approval.Code) string {
		t.Helper()
		var problem *apptest.Problem
		require.ErrorAs(t, err, &problem)
		assert.Equal(t, code, problem.Code, problem.Detail)
		return problem.Detail
	}
}

func bodyOf[T any](t *testing.T, status int, reply apptest.Reply) (v T) {
	t.Helper()
	require.Equal(t, status, reply.Status, "%.300s", reply.Body)
	require.NoError(t, json.Unmarshal(reply.Body, &v))
	return v
}

// later runs a request in the background, and returns what waits for its results.
func later[T any](request func() (T, error)) func() (T, error) {
	var v T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		v, err = request()
	}()
	return func() (T, error) {
		<-done
		return v, err
	}
}

// pending waits until a call is pending, and returns the latest.
func (d door) pending() approval.Call {
	var page approval.CallPage
	apptest.Eventually(d.T, "a call is pending", func() bool {
		var err error
		page, err = d.Calls("auditor", approval.CallFilter{Decision: approval.Pending})
		require.NoError(d.T, err)
		return len(page.Calls) > 0
	})
	return page.Calls[0]
}

func refund(amount string) apptest.NewCall {
	return apptest.NewCall{Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOf(amount))}
}

func wire(amount string) apptest.NewCall {
	return apptest.NewCall{Agent: "billing", Tool: "send_wire", Arguments: approval.Arguments(`{"amount":` + amount + `}`)}
}

func approveAll() map[string]engine.NewReview {
	return map[string]engine.NewReview{engine.Rest: apptest.Approve()}
}

func ids(calls []approval.Call) []string {
	var ids []string
	for _, c := range calls {
		ids = append(ids, c.ID)
	}
	return ids
}

// guest returns the client of a new chat session at the agent support, through the user app.
func (d door) guest(requester string) apptest.Client {
	return d.described(d.Guest(d.as("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: requester}))
}

// send is do for any path of the server, with only the given headers.
func (d door) send(t *testing.T, request string, header http.Header, body string) apptest.Reply {
	t.Helper()
	method, target, _ := strings.Cut(request, " ")
	req := ok(http.NewRequestWithContext(t.Context(), method, d.URL+target, strings.NewReader(body)))(t)
	req.Header = header
	resp, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	return apptest.Reply{Status: resp.StatusCode, Header: resp.Header, Body: ok(io.ReadAll(resp.Body))(t)}
}
