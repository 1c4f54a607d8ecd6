package gateway

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
)

const (
	// runWait is the least time that a call which may run gets to finish,
	// however short gateway.hold is. Common clients give up after a minute.
	runWait       = 45 * time.Second
	progressEvery = 2 * time.Second
)

// callFor returns the call that a request makes, repeats or waits for.
func (x *exchange) callFor(p *mcp.CallToolParamsRaw) (c approval.Call, joined bool, err error) {
	if p.Name == config.WaitTool {
		c, err = x.awaited(approval.Arguments(p.Arguments))
		return c, false, err
	}
	return x.Engine.Propose(x.requestCtx, x.actor, engine.Proposal{
		Agent: x.agent, Tool: p.Name, Arguments: string(p.Arguments), Join: true, External: new(false),
	})
}

func (x *exchange) awaited(args approval.Arguments) (approval.Call, error) {
	var id string
	if json.Unmarshal(args.Get("call_id"), &id) != nil {
		return approval.Call{}, approval.Errorf(approval.InvalidArguments, "Give call_id, as a string: the id from the earlier result.")
	}
	c, err := x.Inbox.Call(x.requestCtx, x.actor, strings.ToLower(strings.TrimSpace(id)))
	// A reviewer's token sees other people's calls too, which are no business of an agent's.
	if approval.CodeOf(err) == approval.NotFound || err == nil && (!c.OwnedBy(x.actor) || c.Agent != x.agent || c.External) {
		return approval.Call{}, approval.Errorf(approval.NotFound, "You have no call with that id among the tools of the agent %q.", x.agent)
	}
	return c, err
}

// hold returns the call once its tool has answered, or as it is when the time is up or
// the answer cannot wait. The call itself goes on either way.
func (x *exchange) hold(ctx context.Context, req *mcp.CallToolRequest, c approval.Call) approval.Call {
	began, over, wait := time.Now(), approval.Outcome.Answered, x.Inbox.WaitCall
	if c.Outcome == approval.Accepted && req.Params.Name == config.WaitTool { // saying so again at once would set a model spinning
		over, wait = approval.Outcome.Final, x.Inbox.WaitFinal
	}
	for round := 1; !over(c.Outcome) && x.requestCtx.Err() == nil; round++ {
		left := x.timeLeft(c, began)
		if left <= 0 {
			break
		}
		if round > 1 || c.Decision == approval.Pending || c.Outcome == approval.Accepted {
			x.sendProgress(ctx, req, c, round)
		}
		c.Arguments, c.OriginalArguments = "", "" // not needed to say how it stands, and hundreds may wait
		later, err := wait(x.requestCtx, x.actor, c.ID, min(left, progressEvery))
		if err != nil {
			x.Log.Error("waiting for a call failed", "request", x.id, "call", c.ID, "error", err)
			break // the call exists, so the client must hear of it
		}
		c = later
	}
	return c
}

// timeLeft returns how much longer the request may stay open. A hold that the agent or the client
// sets is the client's own timeout, so it counts from the request's arrival, and also for a running call.
func (x *exchange) timeLeft(c approval.Call, began time.Time) time.Duration {
	left := x.usualHold(c) - time.Since(began)
	if hold := x.policy.Agent(x.agent).Hold; hold != nil {
		left = *hold - time.Since(x.arrived)
	}
	return min(left, x.askedHold-time.Since(x.arrived))
}

func (x *exchange) usualHold(c approval.Call) time.Duration {
	if c.Decision == approval.Pending || c.Outcome == approval.Accepted {
		return x.policy.Config.Gateway.Hold
	}
	return max(x.policy.Config.Gateway.Hold, runWait)
}

// sendProgress sends progress to a client that asked for it.
func (x *exchange) sendProgress(ctx context.Context, req *mcp.CallToolRequest, c approval.Call, round int) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return
	}
	progress := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(round), Message: waitInWords(c) + " " + x.link(c)}
	if err := req.Session.NotifyProgress(ctx, progress); err != nil {
		x.Log.Debug("progress not delivered", "request", x.id, "call", c.ID, "error", err)
	}
}
