package authority

import (
	"cmp"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
)

// start gives its verdict on a call that has started, or may have.
func (c *Checker) start(f *call, e event) error {
	if f.revision == 0 { // no proposal has given it one
		c.fail(f, e, outOfTurn(*e.Call))
		return nil
	}
	f.compare(*e.Call, c.versions.byHash[e.Call.ConfigSHA256], false)
	if f.ran {
		c.startAgain(f, e)
		return nil
	}
	f.startedAt = e.Call.StartedAt
	counted, whys := c.count(f, e)
	if len(counted) < f.need.Approvals || f.faults != nil {
		c.fail(f, e, slices.Concat(f.faults, whys, f.unlogged(*e.Call), f.shortfall(len(counted))))
		return nil
	}
	if f.need.Approvals == 0 {
		c.result.Allowed++
		return nil
	}
	c.result.Approved++
	c.relyOn(counted)
	return nil
}

func outOfTurn(logged approval.Call) []string {
	reasons := []string{"It started, though by the log it had already ended or was never asked for."}
	if approvals := logged.Approvals(); len(approvals) > 0 {
		reasons = append(reasons, fmt.Sprintf("Its record names %s as having approved it.", approval.Reviewers(approvals)))
	}
	return reasons
}

// startAgain accepts only another attempt at the same request.
func (c *Checker) startAgain(f *call, e event) {
	if !e.Call.StartedAt.Equal(f.startedAt) {
		f.fault("It was started a second time, as if it had never run.")
	}
	if f.faults != nil {
		c.fail(f, e, f.faults)
	}
}

func (c *Checker) fail(f *call, e event, reasons []string) {
	if !f.failed {
		f.failed = true
		c.result.Failures = append(c.result.Failures, Failure{e.Call.ID, e.Call.Agent, e.Call.Tool, e.At, reasons})
	}
}

// count returns the approvals that count, and says why each other does not.
func (c *Checker) count(f *call, e event) (counted []given, whys []string) {
	tally := f.asked()
	for _, g := range f.given {
		switch {
		case g.why != "":
		case tally.BelongsTo(g.Reviewer) && tally.Verdict != approval.VerdictConfirm: // a confirmation, from before it needed review
			g.why = g.ownRequest()
		case tally.CountsOnce(g.Reviewer, g.For) != nil:
			g.why = fmt.Sprintf("The approval of %s is that of someone who already counts.", approval.Person(g.Reviewer, g.For))
		case e.Type == approval.EventStarted && tally.Verdict == approval.VerdictReview:
			g.why = c.lastCheck(&g, f.asked(), e)
		}
		if g.why != "" {
			whys = append(whys, g.why)
			continue
		}
		counted, tally.Reviews = append(counted, g), append(tally.Reviews, g.Review)
	}
	return counted, whys
}

// lastCheck says why an approval no longer held at the start, if it did not. Like the engine's, it asks a review by a loan for the lender's authority.
func (c *Checker) lastCheck(g *given, of approval.Call, start event) (why string) {
	email := cmp.Or(g.For, g.Reviewer)
	// Servers of the first release go by their own version, whichever was logged last.
	versions := append(history[*version]{{value: g.version}}, c.versions.inForce.around(start.At)...)
	for _, s := range c.people.byEmail[email].around(start.At) {
		if s.place <= g.regainAfter {
			break
		}
		actor := approval.Actor{Email: email, Roles: s.value.roleNames()}
		for _, v := range versions {
			if grant, err := v.value.roles.Check(actor, authz.Decide, of); err == nil {
				g.grants = slices.Concat(g.grants, s.value.grantsOf(v.value.needed(actor.Roles, grant, of)))
				return ""
			}
		}
	}
	if g.regainAfter > 0 {
		return fmt.Sprintf("%s approved it, but %s.", email, c.people.now(email).lack())
	}
	return fmt.Sprintf("It ran on the authority of %s, but by then %s.", email, c.people.now(email).lack())
}

// unlogged names the approvals that are in a call's record, and were never an event.
func (f *call) unlogged(logged approval.Call) (whys []string) {
	for _, r := range logged.Approvals() {
		if !slices.ContainsFunc(f.given, func(g given) bool { return g.Reviewer == r.Reviewer && g.At.Equal(r.At) }) {
			whys = append(whys, fmt.Sprintf("Its record shows an approval by %s, which the log does not bear out.", r.Reviewer))
		}
	}
	return whys
}

func (f *call) shortfall(had int) []string {
	if had >= f.need.Approvals {
		return nil
	}
	return []string{fmt.Sprintf("It needed %s, and had %d.", counting(int64(f.need.Approvals), "approval"), had)}
}

// relyOn counts one call towards each grant that its approvals rest on.
func (c *Checker) relyOn(counted []given) {
	var grants []*Grant
	for _, g := range counted {
		for _, grant := range append(g.grants, g.version.grant) {
			if !slices.Contains(grants, grant) {
				grants = append(grants, grant)
			}
		}
		if g.unmatched {
			c.result.Unmatched++
		}
	}
	for _, grant := range grants {
		if grant.Calls++; grant.Calls == 1 {
			c.relied = append(c.relied, grant)
		}
	}
}
