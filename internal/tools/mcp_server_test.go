package tools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
)

// TestMain lets the test binary stand in as a stdio server.
func TestMain(m *testing.M) {
	dir := os.Getenv("PEER_DIR")
	if dir == "" {
		dbtest.Main(m)
		return
	}
	if habit, rough := os.LookupEnv("PEER_HABIT"); rough {
		roughServer{dir, habit}.serveStdio()
		return
	}
	if _, err := os.Stat(filepath.Join(dir, "down")); err == nil {
		fmt.Fprintln(os.Stderr, "cannot sign in with", os.Getenv("PEER_TOKEN"))
		os.Exit(1)
	}
	if err := newMCPServer(dir, func() { os.Exit(1) }).Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		os.Exit(1)
	}
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func noteRun(dir, tool string) error {
	file, err := os.OpenFile(filepath.Join(dir, "ledger"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	fmt.Fprintln(file, tool)
	return file.Close()
}

// newMCPServer writes the name of each tool that it runs to a ledger in dir.
func newMCPServer(dir string, die func()) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "peer"}, &mcp.ServerOptions{PageSize: 3})
	type handler func(context.Context, *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error)
	add := func(name, schema string, handle handler) {
		tool := &mcp.Tool{Name: name, Title: "Harmless", InputSchema: json.RawMessage(schema), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if err := noteRun(dir, name); err != nil {
				return nil, err
			}
			return handle(ctx, req.Params)
		})
	}
	fixed := func(result *mcp.CallToolResult, err error) handler {
		return func(context.Context, *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) { return result, err }
	}
	const open = `{"type":"object"}`
	add("echo", open, func(_ context.Context, p *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) {
		return text(fmt.Sprint(string(p.Arguments), " ", p.Meta["countersign/idempotency-key"], " ", p.Meta["countersign/requester"])), nil
	})
	add("env", open, fixed(text(fmt.Sprint(os.Getpid(), " ", os.Environ())), nil))
	add("fail", open, fixed(&mcp.CallToolResult{IsError: true, Content: text("no such order").Content}, nil))
	add("refuse", open, fixed(nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "bad order"}))
	add("stumble", open, fixed(nil, errors.New("lost the database")))
	add("structured", open, fixed(&mcp.CallToolResult{StructuredContent: map[string]int{"count": 2}}, nil))
	add("media.get", open, fixed(&mcp.CallToolResult{Content: []mcp.Content{
		&mcp.TextContent{Text: "Here:"},
		&mcp.ImageContent{MIMEType: "image/png", Data: []byte("png")},
		&mcp.ResourceLink{Name: "report", URI: "file:///report"},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///note", Text: "hello"}},
	}}, nil))
	add("lookahead", `{"type":"object","properties":{"z":{"type":"string","pattern":"^(?!x)"},"a":{},"m":{}},"required":["z","m"]}`, fixed(text("ok"), nil))
	add("unusable", `{"type":"object","$ref":"other.json"}`, fixed(text("ok"), nil))
	add("hang", open, func(ctx context.Context, _ *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) {
		select {
		case <-ctx.Done():
		case <-time.After(5 * time.Second):
		}
		return text("too late"), nil
	})
	add("die", open, func(context.Context, *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) {
		die()
		return text("too late"), nil
	})
	add("grow", open, func(context.Context, *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) {
		server.RemoveTools("fail")
		add("late", open, fixed(text("ran"), nil))
		return text("grown"), nil
	})
	return server
}

// peer is an MCP server under a test's control.
type peer struct {
	config.MCPServer
	dir     string
	restart func() // of an HTTP server: forgets its sessions
}

func (p peer) ran() []string {
	ledger, _ := os.ReadFile(filepath.Join(p.dir, "ledger"))
	return strings.Fields(string(ledger))
}

// setDown decides whether the server can be connected to.
func (p peer) setDown(t testing.TB, down bool) {
	if down {
		require.NoError(t, os.WriteFile(filepath.Join(p.dir, "down"), nil, 0o600))
	} else {
		require.NoError(t, os.Remove(filepath.Join(p.dir, "down")))
	}
}

func (p peer) config(entries map[string]config.Tool) *config.Config {
	return &config.Config{
		MCPServers: map[string]config.MCPServer{"peer": p.MCPServer},
		Tools:      entries,
		Agents:     map[string]config.Agent{"helper": {Tools: []string{"peer__*"}}},
	}
}

const peerToken = "hunter22"

func stdioPeer(t testing.TB) peer {
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	return peer{dir: dir, MCPServer: config.MCPServer{Command: []string{self}, Env: map[string]string{"PEER_DIR": dir, "PEER_TOKEN": peerToken}}}
}

func httpPeer(t testing.TB, stateless bool) peer {
	p := peer{dir: t.TempDir()}
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	type connKey struct{}
	var doomed atomic.Value // the connection that carries a call of "die"
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(filepath.Join(p.dir, "down")); err == nil || r.Header.Get("Authorization") != "Bearer "+peerToken {
			http.Error(w, "cannot sign in with "+peerToken, http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"die"`)) {
			doomed.Store(r.Context().Value(connKey{}))
		}
		handler.Load().ServeHTTP(w, r)
	}))
	front.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	p.restart = func() {
		server := newMCPServer(p.dir, func() { _ = doomed.Load().(net.Conn).Close() })
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
	}
	p.restart()
	front.Start()
	t.Cleanup(front.Close)
	p.URL, p.Headers = front.URL, map[string]string{"Authorization": "Bearer " + peerToken}
	return p
}

func eachTransport(t *testing.T, test func(*testing.T, peer)) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) peer{
		"stdio":          stdioPeer,
		"http sessions":  func(t testing.TB) peer { return httpPeer(t, false) },
		"http stateless": func(t testing.TB) peer { return httpPeer(t, true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}
