package engine

import (
	"context"
	"encoding/json"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Trial is a call that is only judged: it is neither recorded nor run.
type Trial struct {
	Agent, Tool, Requester string
	Arguments              string
	Profile                approval.Profile
	Facts                  json.RawMessage // if nil, Explain fetches them
}

func (t Trial) call() approval.Call {
	c := approval.Call{ID: approval.NewID("call"), Agent: t.Agent, Tool: t.Tool, Requester: approval.PersonID(t.Requester), Facts: t.Facts}
	if t.Profile != nil { // only an application gives one, and its users have no roles
		c.Profile, c.Via = t.Profile, "an application"
	}
	return c
}

// Explanation is a call as the gate would judge it.
type Explanation struct {
	approval.Call
	RuleFailed bool // it is held or blocked because a rule could not be evaluated
}

// Explain judges the call as of now, with today's totals and stops. It uses no standing approval.
func (e *Engine) Explain(ctx context.Context, t Trial) (Explanation, error) {
	p := e.policy.Snapshot()
	calls := make([]approval.Call, 1)
	if t.Facts != nil {
		calls[0], _ = validated(p, t.call(), t.Arguments)
	} else {
		calls[0] = Draft(ctx, p, t.call(), t.Arguments, "")
	}
	var failed bool
	err := e.Tx(ctx, p, func(tx *Tx) error {
		present, err := tx.Present(ctx, calls[0])
		if err != nil {
			return err
		}
		needs, err := tx.judge(ctx, present, calls)
		failed = err == nil && needs[0].failed
		return err
	})
	return Explanation{calls[0], failed}, err
}

// Given is what Test takes on trust, in place of the database.
type Given struct {
	Roles []string        // the requester's
	Total approval.Amount // of each of the call's totals, the call included; by default its own amount
	Count int             // the same; by default 1
}

// Test returns the call as the rules alone would judge it, with no database or network.
func Test(p *policy.Snapshot, t Trial, given Given) approval.Call {
	c := t.call()
	if _, listed := p.Tools.Get(c.Tool); !listed && slices.Contains(p.AgentsWith(c.Tool), c.Agent) { // only its MCP server knows its schema
		c.Arguments = approval.Arguments(t.Arguments)
	} else {
		c, _ = validated(p, c, t.Arguments)
	}
	c.RequesterRoles = given.Roles
	if c = prepared(p, c); failedEarly(c) {
		return c
	}
	others := p.Rules.Totals(c)
	for i := range others {
		if total, ok := given.Total.Decimal(); ok {
			own, _ := c.Amount.Countable()
			others[i].Amount = total.Sub(own)
		}
		others[i].Count = max(given.Count-1, 0)
	}
	return byRules(p, c, totals{sums: others}).replace(c)
}
