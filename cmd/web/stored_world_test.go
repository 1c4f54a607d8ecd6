package main

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/slack/slacktest"
)

const storedImage = "the bytes of a picture"

// outside is the other systems that a stored configuration names.
type outside struct {
	slack    *slacktest.Server
	member   slacktest.User // the user eu
	identity *mockoidc.MockOIDC
	down     atomic.Bool  // the receivers of webhooks and of the channel's posts
	refund   atomic.Value // the status that a poll finds

	mu       sync.Mutex
	received []string // each the path or recipient, a space and the body
}

// newOutside starts them, with the receivers at the address, and names them in the world's variables.
func newOutside(t *testing.T, w *apptest.World, receivers string) *outside {
	o := &outside{slack: slacktest.New(t)}
	o.member = o.slack.AddUser(slacktest.User{Email: apptest.Email("eu")})
	o.identity, _ = pagetest.IdentityProvider(t)
	o.serveShop(w.Shop)
	maps.Copy(w.Env, map[string]string{
		"RECEIVERS": o.serveReceivers(t, receivers), "SMTP": o.serveMail(t), "MCP_URL": serveCamera(t), "SLACK_URL": o.slack.URL,
		"ISSUER": o.identity.Issuer(), "CLIENT_ID": o.identity.ClientID, "CLIENT_SECRET": o.identity.ClientSecret,
	})
	return o
}

func (o *outside) serveShop(shop *apptest.Shop) {
	o.refund.Store("pending")
	shop.Handle("refund_charge", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"status":"pending"}`, http.StatusOK) })
	shop.Handle("facts", func(w http.ResponseWriter, r *http.Request) {
		region, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/facts/"), "-")
		http.Error(w, `{"region":"`+region+`","currency":"JPY","risk":"low","status":"`+o.refund.Load().(string)+`"}`, http.StatusOK)
	})
}

func (o *outside) serveReceivers(t *testing.T, addr string) (url string) {
	server := &httptest.Server{Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if o.down.Load() || o.receive(r.URL.Path, r.Body) != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	})}}
	apptest.Eventually(t, addr+" is free", func() bool { // another run of this test may have it
		var err error
		server.Listener, err = net.Listen("tcp", addr)
		return err == nil
	})
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func (o *outside) serveMail(t *testing.T) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{outside: o}, nil }))
	go func() { _ = server.Serve(listener) }() // it ends when closed
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// serveCamera starts an MCP server whose one tool returns an image.
func serveCamera(t *testing.T) (url string) {
	camera := mcp.NewServer(&mcp.Implementation{Name: "camera"}, nil)
	camera.AddTool(&mcp.Tool{Name: "shoot", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{MIMEType: "image/png", Data: []byte(storedImage)}}}, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return camera }, nil))
	t.Cleanup(server.Close)
	return server.URL
}

func (o *outside) receive(at string, body io.Reader) error {
	text, err := io.ReadAll(body)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.received = append(o.received, at+" "+string(text))
	return err
}

// got reports whether a path or a recipient has received the words.
func (o *outside) got(at, words string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.received, func(text string) bool { return strings.HasPrefix(text, at+" ") && strings.Contains(text, words) })
}

type mailSession struct {
	*outside
	to string
}

func (*mailSession) Mail(string, *smtp.MailOptions) error        { return nil }
func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error { s.to = to; return nil }
func (s *mailSession) Data(r io.Reader) error                    { return s.receive(s.to, r) }
func (*mailSession) Reset()                                      {}
func (*mailSession) Logout() error                               { return nil }
