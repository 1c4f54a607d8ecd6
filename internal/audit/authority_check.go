package audit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
	"countersign/internal/turn"
)

const (
	checkTime  = 2 * time.Second        // of one request for the check's own page
	glanceTime = 100 * time.Millisecond // of one for another page
	passLife   = 24 * time.Hour         // a pass does not see a change to what it has read
	followTime = time.Minute            // for which a pass counts as awaited by the page that last advanced it
)

// Authority is what the check of authority has found so far.
type Authority struct {
	authority.Result
	Checked, Sealed int64     // events
	Began           time.Time // when it read the first
	Broken          error     // why the log cannot be trusted, or read any further
	ErasedSince     bool      // an erasure has run since it began

	erasures int
}

// Unfinished reports whether asking again would read more of the log.
func (a Authority) Unfinished() bool { return a.Broken == nil && a.Checked < a.Sealed }

// AuthorityCheck is verify --authority for pages. A long log takes minutes, so
// requests take turns to advance one pass, which stays in memory between them.
type AuthorityCheck struct {
	log     *Log
	working chan struct{} // held with pass
	pass    *pass
	latest  atomic.Pointer[Authority] // for those whose time is up before their turn
}

// NewAuthorityCheck returns a check that has read nothing.
func NewAuthorityCheck(log *Log) *AuthorityCheck {
	c := &AuthorityCheck{log: log, working: make(chan struct{}, 1)}
	c.latest.Store(&Authority{})
	return c
}

// Visit is what a request wants of the check.
type Visit int

// The visits.
const (
	Glance   Visit = iota // from a page that has other things to show, also if the check fails
	Arrive                // at the check's own page; an outdated pass starts over
	Continue              // on that page, towards the end of the pass that it showed
)

// Advance seals the log, and reads on for a short time.
func (c *AuthorityCheck) Advance(ctx context.Context, by approval.Actor, visit Visit) (Authority, error) {
	if err := c.log.Authorize(by); err != nil {
		return Authority{}, err
	}
	if visit == Glance {
		a, err := c.step(ctx, visit, glanceTime)
		if err != nil && ctx.Err() == nil {
			c.log.log.Warn("the check of authority could not go on", "error", err)
			return *c.latest.Load(), nil
		}
		return a, err
	}
	a, err := c.step(ctx, visit, checkTime)
	if err != nil {
		return a, err
	}
	erased, err := c.log.db.CountErasures(ctx)
	a.ErasedSince = erased != a.erasures
	return a, err
}

// Forget makes the check begin again at the first event.
func (c *AuthorityCheck) Forget(ctx context.Context, by approval.Actor) error {
	if err := c.log.Authorize(by); err != nil {
		return err
	}
	turn.StepAside(ctx)
	defer turn.Resume(ctx)
	select {
	case c.working <- struct{}{}:
		defer func() { <-c.working }()
		c.pass = nil
		c.latest.Store(&Authority{})
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// step works on the pass, or waits for the request that does, for about the limit. It needs no turn: only one request at a time works.
func (c *AuthorityCheck) step(ctx context.Context, visit Visit, limit time.Duration) (Authority, error) {
	checkpoint, err := c.log.sealedSoFar(ctx)
	if errors.Is(err, ErrDiverged) {
		a := *c.latest.Load()
		a.Broken = err
		return a, nil
	} else if err != nil {
		return Authority{}, err
	}
	turn.StepAside(ctx)
	defer turn.Resume(ctx)
	deadline := c.log.db.Now().Add(limit)
	select {
	case c.working <- struct{}{}:
		defer func() { <-c.working }()
		err = c.work(ctx, visit, checkpoint, deadline)
	case <-time.After(limit):
	case <-ctx.Done():
		err = ctx.Err()
	}
	a := *c.latest.Load()
	a.Sealed = max(checkpoint.Size, a.Checked)
	return a, err
}

func (c *AuthorityCheck) work(ctx context.Context, visit Visit, to proof.Checkpoint, deadline time.Time) error {
	if c.pass == nil || visit == Arrive {
		erased, err := c.log.db.CountErasures(ctx)
		if err != nil {
			return err
		}
		if c.pass == nil || c.outdated(erased) {
			c.pass = c.log.newPass(erased)
		}
	}
	err := c.pass.advance(ctx, to, deadline)
	a := c.pass.state()
	a.Sealed = to.Size
	c.latest.Store(&a)
	if !a.Unfinished() {
		c.pass.followed = time.Time{}
	} else if visit != Glance {
		c.pass.followed = c.log.db.Now()
	}
	return err
}

// outdated is false for a pass whose end a page awaits. Otherwise each batch of a long erasure would start it over.
func (c *AuthorityCheck) outdated(erased int) bool {
	now := c.log.db.Now()
	return (c.pass.erased != erased || now.Sub(c.pass.began) > passLife) && now.Sub(c.pass.followed) > followTime
}
