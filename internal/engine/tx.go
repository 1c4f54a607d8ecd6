package engine

import (
	"cmp"
	"context"
	"errors"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Tx is one operation's transaction, and the configuration that it started
// with. Locked code has nothing else, so it can reach around neither.
type Tx struct {
	*store.Tx
	Policy *policy.Snapshot

	replica          *Replica
	lockConversation func(context.Context, *Tx, string) (Conversation, error)
}

// Tx runs a change of the gate's own in one transaction.
func (e *Engine) Tx(ctx context.Context, p *policy.Snapshot, change func(*Tx) error) error {
	return e.db.Tx(ctx, func(tx *store.Tx) error { return change(&Tx{tx, p, e.Replica, e.lockConversation}) })
}

var errAuthorityChanged = errors.New("the actor's roles or loans have changed")

// Act is Tx for a person's change. Their roles and loans are read last, when every lock is
// held; if they are not those that change went by, it is undone and made again.
func (e *Engine) Act(ctx context.Context, p *policy.Snapshot, a approval.Actor, scope approval.Scope, change func(*Tx, approval.Actor) error) error {
	if err := a.Require(scope); err != nil {
		return err
	}
	for {
		err := e.Tx(ctx, p, func(tx *Tx) error {
			refusal := change(tx, a)
			if code := approval.CodeOf(refusal); refusal != nil && (code == "" || code == approval.Unavailable) {
				return refusal
			}
			now, active, err := tx.actorNow(ctx, a)
			switch {
			case err != nil:
				return err
			case !active:
				return approval.Errorf(approval.Unauthenticated, "This account is disabled.")
			case !now.SameAuthority(a):
				a = now
				return errAuthorityChanged
			case dependsOnConfiguration(refusal):
				return cmp.Or(tx.requireCurrent(ctx), refusal)
			}
			return refusal
		})
		if !errors.Is(err, errAuthorityChanged) {
			return err
		}
	}
}

// dependsOnConfiguration reports a refusal that only the configuration in force may give.
func dependsOnConfiguration(refusal error) bool {
	switch approval.CodeOf(refusal) {
	case approval.Forbidden, approval.NotFound, approval.IsBlocked, approval.ToolMissing, approval.InvalidArguments:
		return true
	}
	return false
}

// actorNow returns the actor with today's roles and loans, and whether they are enabled.
func (tx *Tx) actorNow(ctx context.Context, a approval.Actor) (_ approval.Actor, active bool, err error) {
	if g := a.Guest; g != nil {
		app, active, err := tx.person(ctx, g.Via)
		return a, active && tx.Policy.Roles.MayServe(app.Roles, g.Agent), err
	}
	if len(a.Loans) > 0 { // no last check follows the end of a loan, so it must wait for this commit
		if err := tx.Lock(ctx, loansLock); err != nil {
			return a, false, err
		}
	}
	user, active, err := tx.person(ctx, a.Email)
	if err != nil {
		return a, false, err
	}
	a.Roles = user.Roles
	a, err = WithLoans(ctx, tx.Queries, tx.Policy, a, tx.Now)
	return a, active, err
}

// person returns an account as it is now, and whether it exists and is enabled.
func (tx *Tx) person(ctx context.Context, email string) (store.User, bool, error) {
	user, err := tx.User(ctx, email)
	if errors.Is(err, store.ErrNotFound) {
		return user, false, nil
	}
	return user, err == nil && !user.Disabled, err
}

// shown returns calls as the actor may see them.
func (tx *Tx) shown(ctx context.Context, a approval.Actor, calls ...approval.Call) ([]approval.Call, error) {
	return inbox.Shown(ctx, tx.Queries, tx.Policy, a, calls)
}

// shownOne is shown for a call that the actor has just acted on.
func (tx *Tx) shownOne(ctx context.Context, a approval.Actor, c approval.Call) (approval.Call, error) {
	shown, err := tx.shown(ctx, a, c)
	return shown[0], err
}

// requesterRoles returns the roles that the rules see. Someone whom an
// application names has none.
func requesterRoles(present store.Present, c approval.Call) []string {
	if c.Via != "" {
		return nil
	}
	user, _ := present.User(c.Requester)
	return user.Roles
}
