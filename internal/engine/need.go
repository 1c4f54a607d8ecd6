package engine

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/rules"
	"countersign/internal/store"
)

// need is what a call needs now, and why.
type need struct {
	approval.Requirement
	rule, reason string
	failed       bool // a rule could not be evaluated
	total        *approval.Total
	ttl          time.Duration // 0 leaves it to the agent
	twin         approval.Twin // an identical call that may already have run
}

// need is the one answer to "what does this call need, now?". The proposal, an
// approval, an edit and the last check all ask it, and compare its requirement
// with the stored one. The call has today's amount and requester's roles.
func (tx *Tx) need(ctx context.Context, c approval.Call, w window) (need, error) {
	totals, err := tx.totalsOf(ctx, c, w)
	if err != nil {
		return need{}, err
	}
	n := byRules(tx.Policy, c, totals)
	// Sending a call again under its own key repeats nothing.
	if n.Verdict == approval.VerdictBlock || c.MayHaveRun() {
		return n, nil
	}
	switch heldForRequester := c.Verdict == approval.VerdictConfirm; {
	case c.Restored && heldForRequester: // since before the restore; a new call has no verdict yet
		n.reason = approval.WithWarning(n.reason, approval.RestoreWarning)
	case c.Restored:
		n.warn(approval.RestoreWarning)
	}
	if n.twin, err = tx.TwinInDoubt(ctx, c, tx.Now); n.twin.ID != "" {
		n.warn(n.twin.Warning())
	}
	return n, err
}

// byRules is the part of need that takes no database.
func byRules(p *policy.Snapshot, c approval.Call, t totals) need {
	result := p.Rules.Evaluate(c, t.sums)
	return need{
		Requirement: p.Roles.Simplify(result.Requirement),
		rule:        result.Rule, reason: approval.Clean(result.Reason), failed: result.Failed, total: t.shown(result.Total), ttl: result.TTL,
	}
}

// warn has a reviewer read the warning, whatever the rules would let through.
func (n *need) warn(warning string) {
	if n.Verdict != approval.VerdictReview {
		n.Requirement, n.rule, n.reason, n.ttl = rules.OneReview(), "", "", 0
	}
	n.reason = approval.WithWarning(n.reason, warning)
}

// replace returns the call with this need in place of any that it had.
func (n need) replace(c approval.Call) approval.Call {
	if n.rule != c.Rule { // an escalation is that rule's own
		c.EscalatedAt, c.EscalatedTo = time.Time{}, nil
	}
	c.Rule, c.Reason, c.Total = n.rule, n.reason, n.total
	return c.Requiring(n.Requirement)
}

// raise returns a stored call with whatever more it needs today. It never needs less.
func (tx *Tx) raise(c approval.Call, today need) approval.Call {
	stored := tx.Policy.Roles.Simplify(c.Requirement())
	both := tx.Policy.Roles.Simplify(stored.And(today.Requirement))
	if both.StricterThan(stored) {
		return today.replace(c).Requiring(both)
	}
	if today.twin.ID != "" {
		c.Reason = approval.WithWarning(c.Reason, today.twin.Warning())
	}
	return c
}

// asOfToday returns a stored call with what the rules read of it today, and whether that or the
// rules have changed since it was last judged. It refuses one that would not do what was shown.
func (tx *Tx) asOfToday(present store.Present, c approval.Call) (now approval.Call, changed bool, err error) {
	now = c
	now.ConfigSHA256, now.RequesterRoles = tx.Policy.Version, requesterRoles(present, c)
	now, err = tx.Policy.Tools.Settings(c.Tool).PrepareAgain(now)
	return now, now.ConfigSHA256 != c.ConfigSHA256 || !slices.Equal(now.RequesterRoles, c.RequesterRoles), err
}

func errNowBlocked(today need) error {
	return approval.Errorf(approval.IsBlocked, "%s", withReason("A rule now blocks this call.", today.reason))
}
