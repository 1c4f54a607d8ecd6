package gateway_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

func TestProgressAndResultPassThroughAProxyWithAnotherHost(t *testing.T) {
	s := start(t, longHold, `base_url: https://approvals.example.com`)
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = "approvals.example.com"
	}})
	t.Cleanup(proxy.Close)

	progress := make(chan *mcp.ProgressNotificationParams, 100)
	session := client{t, proxy.URL + "/mcp/billing", s.Token("customer")}.session(&mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params },
	})
	results := make(chan *mcp.CallToolResult, 1)
	go func() {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Meta: mcp.Meta{"progressToken": "mine"}, Name: "send_email"})
		assert.NoError(t, err)
		results <- result
	}()

	held := firstCall(s)
	apptest.Eventually(t, "progress has come twice", func() bool { return len(progress) >= 2 })
	first, second := <-progress, <-progress
	assert.Equal(t, "mine", first.ProgressToken)
	assert.Equal(t, "This call is waiting for a reviewer's approval. https://approvals.example.com/calls/"+held.ID, first.Message)
	assert.Greater(t, second.Progress, first.Progress)
	require.Empty(t, s.Shop.Ledger())

	s.Decide("manager", held.ID, apptest.Approve())
	a := answerOf(t, <-results)
	assert.Equal(t, []any{"send_email done", false}, []any{a.Text, a.IsError})
}

func TestClientThatHangsUpCausesNoSecondExecution(t *testing.T) {
	s := start(t, longHold)
	c := clientOf(t, s, "customer")
	hangUpWhen := func(event func()) {
		ctx, cancel := context.WithCancel(t.Context())
		gone := make(chan error, 1)
		go func() {
			_, err := c.send(ctx, http.MethodPost, toolCall("issue_refund", apptest.RefundOf("5000")))
			gone <- err
		}()
		event()
		cancel()
		require.ErrorIs(t, <-gone, context.Canceled)
	}

	hangUpWhen(func() { firstCall(s) })
	held := firstCall(s)
	assert.Equal(t, http.StatusAccepted, c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).status)

	release := s.Shop.Hold("issue_refund")
	hangUpWhen(func() {
		s.Decide("manager", held.ID, apptest.Approve())
		apptest.Eventually(t, "the tool is at work", func() bool { return len(s.Shop.Ledger()) == 1 })
	})
	release()
	assert.Equal(t, approval.Succeeded, s.Finished(held.ID).Outcome)

	repeat := c.refund("5000")
	assert.Equal(t, []any{held.ID, false}, []any{repeat.ID, repeat.IsError})
	assert.Contains(t, repeat.Text, "issue_refund done")
	assert.Len(t, s.Shop.Ledger(), 1)
}

func TestShutdownAnswersWhatItHolds(t *testing.T) {
	s := start(t, longHold)
	c := clientOf(t, s, "customer")
	holding := c.begin("issue_refund", apptest.RefundOf("5000"))
	firstCall(s)
	release := s.Shop.Hold("lookup_order")
	defer release()
	running := c.begin("lookup_order", `{"order":"A1"}`)
	apptest.Eventually(t, "the tool is at work", func() bool { return len(s.Shop.Ledger()) == 1 })

	stopped := make(chan error, 1)
	go func() { stopped <- s.Stop() }()
	held, slow := holding(), running()
	assert.Contains(t, held.Text, "Not run yet.")
	assert.Equal(t, []any{approval.Running, true}, []any{slow.Outcome, slow.IsError})
	assert.Contains(t, slow.Text, "is running and has not finished.\ncall_id: "+slow.ID)
	release()
	require.NoError(t, <-stopped)

	s.Restart()
	assert.Equal(t, "lookup_order done\n", c.wait(slow.ID).Text)
	s.Decide("manager", held.ID, apptest.Approve())
	assert.Equal(t, "issue_refund done", c.wait(held.ID).Text)
	assert.Len(t, s.Shop.Ledger(), 2)
}
