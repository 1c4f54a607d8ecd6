package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// joinWindow is how long after its outcome a held call still answers for its repeats.
const joinWindow = 5 * time.Minute

// Proposal is a call that an agent outside wants to make.
type Proposal struct {
	Agent          string
	Tool           string
	Arguments      string // as they were sent
	Context        string // text for the reviewer
	Metadata       map[string]string
	OnBehalfOf     string
	IdempotencyKey string
	Join           bool // a repeat of a held call returns that call
	NoExternal     bool // the caller cannot claim a call, so that of an external tool is invalid
}

// Propose puts a call from outside through the gate. A wrong tool or argument
// gives an invalid call, not an error. earlier reports that the call is one
// that was proposed before.
func (e *Engine) Propose(ctx context.Context, a approval.Actor, p Proposal) (c approval.Call, earlier bool, err error) {
	if c, err = e.draftProposal(ctx, a, p); err != nil {
		return approval.Call{}, false, err
	}
	request := attempt{"propose", p.IdempotencyKey, []string{p.Agent, p.Tool, approval.Canonical([]byte(p.Arguments)), p.Context, c.Requester}}
	for _, key := range slices.Sorted(maps.Keys(p.Metadata)) {
		request.body = append(request.body, key, p.Metadata[key])
	}
	var id string
	err = e.act(ctx, a, approval.ScopeUse, func(tx *store.Tx, a approval.Actor) error {
		if _, err := e.partyOf(a, p.Agent, p.OnBehalfOf); err != nil {
			return err
		}
		id, err = request.once(ctx, tx, a, func() (string, error) {
			if p.Join && c.Decision != approval.Invalid {
				if twin, err := heldTwin(ctx, tx, c); !errors.Is(err, store.ErrNotFound) {
					return twin.ID, err
				}
			}
			s := &step{Engine: e, tx: tx, calls: []approval.Call{c}}
			err := s.propose(ctx)
			c = s.calls[0]
			return c.ID, err
		})
		return err
	})
	if err != nil {
		return approval.Call{}, false, err
	}
	if id != c.ID {
		c, err = e.Call(ctx, a, id)
		return c, true, err
	}
	return e.shown(a, c), false, nil
}

func (e *Engine) draftProposal(ctx context.Context, a approval.Actor, p Proposal) (approval.Call, error) {
	if err := e.MayPropose(a, p.Agent); err != nil {
		return approval.Call{}, err
	}
	who, err := e.partyOf(a, p.Agent, p.OnBehalfOf)
	if err != nil {
		return approval.Call{}, err
	}
	size := len(p.Context)
	for key, value := range p.Metadata {
		size += len(key) + len(value)
	}
	if size > approval.MaxMessage {
		return approval.Call{}, approval.Errorf(approval.TooLarge, "context and metadata together are longer than the limit of %d KiB.", approval.MaxMessage>>10)
	}
	c := approval.Call{
		ID: approval.NewID("call"), Agent: p.Agent, Tool: p.Tool, Requester: who.requester, Via: who.via,
		Context: approval.Clean(p.Context), Metadata: p.Metadata,
	}
	if c = e.draft(ctx, c, p.Arguments, ""); c.External && p.NoExternal {
		c.Verdict = ""
		c = invalid(c, fmt.Sprintf("The tool %q is external: its caller runs it, so it can be called only through the API.", c.Tool))
	}
	return c, ctx.Err()
}

// MayPropose refuses an actor who may not make calls from outside as the agent.
func (e *Engine) MayPropose(a approval.Actor, agent string) error {
	if err := a.Require(approval.ScopeUse); err != nil {
		return err
	}
	if _, err := e.partyOf(a, agent, ""); err != nil {
		return err
	}
	if len(e.cfg.Agents[agent].Models) > 0 {
		return approval.Errorf(approval.Forbidden, "The agent %q has models and makes its own calls; send it a message with POST /runs.", agent)
	}
	return nil
}

func heldTwin(ctx context.Context, tx *store.Tx, c approval.Call) (approval.Call, error) {
	if err := tx.Lock(ctx, "join "+c.Fingerprint(c.Arguments)); err != nil {
		return approval.Call{}, err
	}
	return tx.HeldTwin(ctx, c, tx.Now.Add(-joinWindow))
}

// Withdraw takes back the actor's own call from outside, if it has not started.
func (e *Engine) Withdraw(ctx context.Context, a approval.Actor, callID string) (approval.Call, error) {
	return e.changeOwnCall(ctx, a, callID, func(s *step, a approval.Actor, c *approval.Call) error {
		switch {
		case c.RunID != "":
			return approval.Errorf(approval.Conflict, "This call belongs to the run %s; dismiss the run instead.", c.RunID)
		case c.Outcome != approval.Waiting:
			return approval.Errorf(approval.Conflict, "This call is %s and %s, so it cannot be withdrawn.", c.Decision, c.Outcome)
		}
		return s.withdraw(ctx, a)
	})
}

func (e *Engine) changeOwnCall(ctx context.Context, a approval.Actor, id string, change func(*step, approval.Actor, *approval.Call) error) (approval.Call, error) {
	return e.changeCall(ctx, a, approval.ScopeUse, id, func(s *step, a approval.Actor, c *approval.Call) error {
		if !c.BelongsTo(a.Email) {
			return e.deny(a, *c, "Only the requester can do this.")
		}
		return change(s, a, c)
	})
}
