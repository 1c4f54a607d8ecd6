package engine

import (
	"context"
	"errors"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// act runs a change in one transaction, for the actor with their roles as they
// are inside it.
func (e *Engine) act(ctx context.Context, a approval.Actor, scope approval.Scope, change func(*store.Tx, approval.Actor) error) error {
	if err := a.Require(scope); err != nil {
		return err
	}
	return e.db.Tx(ctx, func(tx *store.Tx) error {
		user, active, err := activeUser(ctx, tx.Queries, a.Email)
		if err != nil {
			return err
		}
		if !active {
			return approval.Errorf(approval.Unauthenticated, "This account is disabled.")
		}
		a.Roles = user.Roles
		return change(tx, a)
	})
}

// activeUser returns an account, and whether it exists and is enabled.
func activeUser(ctx context.Context, q store.Queries, email string) (store.User, bool, error) {
	user, err := q.User(ctx, email)
	if errors.Is(err, store.ErrNotFound) {
		return user, false, nil
	}
	return user, err == nil && !user.Disabled, err
}

// logRefusal records an attempt to decide that failed for lack of authority,
// and passes the error on.
func (e *Engine) logRefusal(ctx context.Context, a approval.Actor, subject string, refusal error) error {
	if code := approval.CodeOf(refusal); code != approval.Forbidden && code != approval.NotFound {
		return refusal
	}
	// Hanging up must not keep an attempt out of the log.
	err := e.db.Tx(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		_, err := tx.Log(approval.Event{Type: approval.EventRefused, Actor: a.Email, Subject: name(subject), Detail: refusal.Error()})
		return err
	})
	if err != nil {
		return err
	}
	return refusal
}

// name makes an id or name from outside fit to store and look up.
func name(s string) string { return approval.Prefix(approval.Clean(s), approval.MaxName) }

func (e *Engine) audits(a approval.Actor) bool {
	return a.Has(approval.ScopeAudit) && e.policy.MayAudit(a.Roles)
}

// oversees reports whether the actor sees the call as staff, with its facts and notes.
func (e *Engine) oversees(a approval.Actor, c approval.Call) bool {
	if a.Has(approval.ScopeDecide) && !c.BelongsTo(a.Email) {
		if _, ok := e.policy.Reviewer(a.Roles, c); ok || c.ReviewedBy(a.Email) {
			return true
		}
	}
	return e.audits(a)
}

func (e *Engine) overseesAny(a approval.Actor, calls []approval.Call) bool {
	return slices.ContainsFunc(calls, func(c approval.Call) bool { return e.oversees(a, c) })
}

// shown returns the call as the actor may see it.
func (e *Engine) shown(a approval.Actor, c approval.Call) approval.Call {
	staffOnly := c.Facts != nil || c.Total != nil || slices.ContainsFunc(c.Reviews, func(r approval.Review) bool { return r.Note != "" })
	if !staffOnly || e.oversees(a, c) {
		return c
	}
	return c.ForRequester()
}

func (e *Engine) allShown(a approval.Actor, calls []approval.Call) []approval.Call {
	shown := make([]approval.Call, len(calls))
	for i, c := range calls {
		shown[i] = e.shown(a, c)
	}
	return shown
}

// deny refuses with the reason, unless the actor may not even know of the call.
func (e *Engine) deny(a approval.Actor, c approval.Call, reason string) error {
	if !c.BelongsTo(a.Email) && !e.oversees(a, c) {
		return notFound("call")
	}
	return approval.Errorf(approval.Forbidden, "%s", reason)
}

// mayDecide returns the role that entitles the actor to decide the call. A
// requester's confirmation needs none.
func (e *Engine) mayDecide(a approval.Actor, c approval.Call) (role string, err error) {
	if c.Verdict != approval.VerdictConfirm {
		return e.mayReview(a, c)
	}
	if !c.BelongsTo(a.Email) {
		return "", e.deny(a, c, "Only the requester can confirm this call.")
	}
	return "", nil
}

func (e *Engine) mayReview(a approval.Actor, c approval.Call) (role string, err error) {
	if c.BelongsTo(a.Email) {
		return "", approval.Errorf(approval.Forbidden, "Nobody reviews their own request.")
	}
	role, ok := e.policy.Reviewer(a.Roles, c)
	if !ok {
		return "", e.deny(a, c, "None of your roles may review this call.")
	}
	return role, nil
}

// party is whom a request is for, and the application that sends it, if any.
type party struct{ requester, via string }

// partyOf checks that the actor may use the agent for the person named.
func (e *Engine) partyOf(a approval.Actor, agent, onBehalfOf string) (party, error) {
	if _, ok := e.cfg.Agents[agent]; !ok {
		return party{}, approval.Errorf(approval.NotFound, "There is no agent named %q.", name(agent))
	}
	if !e.policy.MayUse(a.Roles, agent) {
		return party{}, approval.Errorf(approval.Forbidden, "None of your roles may use the agent %q.", agent)
	}
	switch person := approval.PersonID(onBehalfOf); {
	case onBehalfOf == "" || person == a.Email:
		return party{requester: a.Email}, nil
	case !e.policy.MayActForOthers(a.Roles):
		return party{}, approval.Errorf(approval.Forbidden, "on_behalf_of needs a role with act_for_others.")
	case person == "" || person == approval.Erased || person != name(person):
		return party{}, approval.Errorf(approval.BadRequest, "on_behalf_of must be an email or an id of 1 to %d bytes.", approval.MaxName)
	default:
		return party{requester: person, via: a.Email}, nil
	}
}

// requesterRoles returns the roles that the rules see. Someone whom an
// application names has none.
func requesterRoles(ctx context.Context, q store.Queries, p party) ([]string, error) {
	if p.via != "" {
		return nil, nil
	}
	user, _, err := activeUser(ctx, q, p.requester)
	return user.Roles, err
}
