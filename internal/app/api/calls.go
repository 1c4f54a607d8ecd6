package api

import (
	"context"
	"encoding/json"
	"net/url"

	"countersign/internal/approval"
	"countersign/internal/engine"
)

func (a api) listCalls(r *request) error {
	filter, err := a.callFilter(r.query)
	if err != nil {
		return err
	}
	page, err := a.Inbox.StreamCalls(r.Context(), r.actor, filter)
	return r.reply(streamedCalls(page), err)
}

func (a api) callFilter(query url.Values) (f approval.CallFilter, err error) {
	cfg := a.Policy.Snapshot().Config
	f = approval.CallFilter{
		Agent: cfg.AgentNamed(query.Get("agent")), Tool: cfg.ToolNamed(query.Get("tool")),
		Requester: query.Get("requester"), Team: query.Get("team"), After: query.Get("after"),
	}
	if f.Limit, err = readLimit(query); err != nil {
		return f, err
	}
	if f.Decision, err = oneOf(query, "decision", approval.Decisions()); err != nil {
		return f, err
	}
	f.Outcome, err = oneOf(query, "outcome", approval.Outcomes())
	return f, err
}

func (a api) getCall(r *request) error {
	return r.reply(a.waitCall(r, r.id()))
}

func (a api) proposeCall(r *request) error {
	p := engine.Proposal{IdempotencyKey: r.idempotencyKey()}
	var arguments json.RawMessage
	err := r.read(a.agent(&p.Agent), identifier("tool", &p.Tool), verbatim("arguments", &arguments),
		text("context", &p.Context), stringMap("metadata", &p.Metadata), text("on_behalf_of", &p.OnBehalfOf), stringMap("profile", &p.Profile),
		typed("external", &p.External, "true or false"))
	switch {
	case err != nil:
		return err
	case p.Agent == "":
		return missing("agent")
	case p.Tool == "":
		return missing("tool")
	}
	p.Arguments = string(arguments)
	c, _, err := a.Engine.Propose(r.Context(), r.actor, p)
	if err != nil {
		return err
	}
	if c, err = a.awaitCall(r, c); err != nil {
		return err
	}
	return r.created("/calls/"+c.ID, c)
}

func (a api) decideCall(r *request) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	d, err := readDecision(body)
	if err != nil {
		return err
	}
	c, err := a.Engine.Decide(r.Context(), r.actor, r.id(), d)
	if err != nil {
		return err
	}
	return r.reply(a.awaitCall(r, c))
}

func (a api) comment(r *request) error {
	var said string
	if err := r.read(text("text", &said)); err != nil {
		return err
	}
	return r.reply(a.Engine.Comment(r.Context(), r.actor, r.id(), said, r.idempotencyKey()))
}

// takeFinding returns a handler that reads a finding and hands it to record.
func takeFinding(record func(context.Context, approval.Actor, string, engine.NewFinding) (approval.Call, error)) func(*request) error {
	return func(r *request) error {
		var f engine.NewFinding
		if err := r.read(outcome(&f.Outcome), text("reason", &f.Reason), text("note", &f.Note)); err != nil {
			return err
		}
		return r.reply(record(r.Context(), r.actor, r.id(), f))
	}
}

func (a api) withdrawCall(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	return r.reply(a.Engine.Withdraw(r.Context(), r.actor, r.id()))
}

func (a api) claimCall(r *request) error {
	var revision int
	if err := r.read(integer("revision", &revision)); err != nil {
		return err
	}
	return r.reply(a.Engine.Claim(r.Context(), r.actor, r.id(), revision, r.idempotencyKey()))
}

func (a api) reportOutcome(r *request) error {
	var reported approval.Outcome
	var output string
	if err := r.read(outcome(&reported), result(&output)); err != nil {
		return err
	}
	return r.reply(a.Engine.Report(r.Context(), r.actor, r.id(), reported, output))
}
