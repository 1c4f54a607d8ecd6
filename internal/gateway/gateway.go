// Package gateway is the MCP door. It turns tool calls into proposals and
// words how they stand; what may happen is for the engine to say.
package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/httpdoor"
	"countersign/internal/inbox"
	"countersign/internal/policy"
	"countersign/internal/turn"
)

// Prefix comes before an agent's name in the gateway's address.
const Prefix = "/mcp/"

// Gateway serves everything under Prefix, and the addresses at which clients look for a way
// to sign in. It keeps nothing between requests, so any replica can answer any of them.
type Gateway struct {
	Policy   *policy.Current
	Inbox    *inbox.Inbox
	Engine   *engine.Engine
	Accounts *account.Service
	Log      *slog.Logger
	Version  string
}

// exchange is one HTTP request and its answer.
type exchange struct {
	*Gateway
	policy *policy.Snapshot
	id     string
	agent  string
	actor  approval.Actor
	// credential is the kind of token that the request came with.
	credential credential
	arrived    time.Time
	askedHold  time.Duration // config.Never unless the client chose one
	// requestCtx ends when the client hangs up or the server stops. The SDK hides both from its handlers.
	requestCtx context.Context
	out        *framing
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	agent, ok := agentIn(r.URL.Path, Prefix)
	x := &exchange{Gateway: g, policy: g.Policy.Snapshot(), id: httpdoor.RequestID(w), requestCtx: r.Context(), agent: agent, arrived: time.Now()}
	if !ok {
		x.serveMetadata(w, r)
		return
	}
	message, err := x.admit(w, r)
	if err != nil {
		x.refuse(w, r, err)
		return
	}
	// The SDK would drop the answer when the server stops, and with it the id of a held call.
	r = r.WithContext(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(message))
	w.Header().Set("X-Accel-Buffering", "no") // or nginx keeps progress back
	x.out = &framing{ResponseWriter: w}
	server := x.server()
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true,
		// It refuses the Host that a proxy on this machine sends, and guards only servers that ask for no token.
		DisableLocalhostProtection: true,
	}).ServeHTTP(x.out, r)
}

// agentIn returns the name that follows the prefix in a path.
func agentIn(path, prefix string) (agent string, ok bool) {
	agent, ok = strings.CutPrefix(strings.TrimSuffix(path, "/")+"/", prefix)
	return strings.TrimSuffix(agent, "/"), ok
}

// admit finds out who asks, and returns their message if they may use the agent.
func (x *exchange) admit(w http.ResponseWriter, r *http.Request) (message []byte, err error) {
	if x.actor, err = x.identify(r); err != nil {
		return nil, err
	}
	if err := turn.Begin(r.Context(), x.actor.Email); err != nil {
		return nil, err
	}
	if err := x.Engine.MayPropose(r.Context(), x.policy, x.actor, x.agent); err != nil || r.Method != http.MethodPost {
		return nil, err // the SDK answers other methods
	}
	if x.askedHold, err = readHold(r); err != nil {
		return nil, err
	}
	return readMessage(w, r)
}

// readMessage takes one message only: a batch would be thousands of calls for
// one turn of the rate limit.
func readMessage(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	message, err := httpdoor.ReadBody(w, r)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(message, new(json.RawMessage)); err != nil {
		return nil, approval.Errorf(approval.BadRequest, "The body is not valid JSON: %v.", err)
	}
	if message[0] != '{' {
		return nil, approval.Errorf(approval.BadRequest, "The body must be one JSON-RPC message. Batches are not supported.")
	}
	if _, err := jsonrpc.DecodeMessage(message); err != nil {
		return nil, approval.Errorf(approval.BadRequest, "The body is not a JSON-RPC message: %.200s.", err.Error())
	}
	return message, nil
}

func (x *exchange) explain(err error) *approval.Error {
	return httpdoor.Explain(x.requestCtx, err, x.id, func() { x.Log.Error("gateway request failed", "request", x.id, "error", err) })
}
