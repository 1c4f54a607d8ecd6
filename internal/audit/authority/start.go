package authority

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"countersign/internal/approval"
)

// start gives its verdict on a call that has started, or may have.
func (c *Checker) start(call *openCall, e event) error {
	logged := *e.Call
	if !call.proposed {
		c.fail(call, e.envelope, slices.Concat(call.faults, namedApprovers(logged)))
		return nil
	}
	call.requireUnchanged(slices.Concat(call.fixedParts(logged), call.revisedParts(logged), []part{
		{"currency", logged.Currency != call.currency},
		{"version of the rules", c.versions.byHash[logged.ConfigSHA256] != call.version},
	}))
	if call.ran {
		c.startAgain(call, e)
		return nil
	}
	call.startedAt = logged.StartedAt
	switch counted, whys := c.count(call, e); {
	case len(counted) < call.need.Approvals || call.faults != nil:
		c.fail(call, e.envelope, slices.Concat(call.faults, whys, call.unlogged(logged), call.shortfall(len(counted))))
	case call.need.Approvals == 0:
		c.result.Allowed++
	default:
		c.result.Approved++
		c.relyOn(counted)
	}
	return nil
}

// startAgain accepts only another attempt at the same request.
func (c *Checker) startAgain(call *openCall, e event) {
	if !e.Call.StartedAt.Equal(call.startedAt) {
		call.fault("It was started a second time, as if it had never run.")
	}
	if call.faults != nil {
		c.fail(call, e.envelope, call.faults)
	}
}

// startUnseen is start for a call of which there are only envelopes.
func (c *Checker) startUnseen(call *openCall, e approval.Envelope) {
	switch {
	case call.faults != nil:
		c.fail(call, e, call.faults)
	case call.ran || call.damaged || e.Decision == approval.Allowed:
	case call.unseen.ChosenBy(c.filter) && c.filter.Team == "": // a pack of one team has no erased call
		c.result.Erased++
	default:
		c.result.Outside++
	}
}

func (c *Checker) fail(call *openCall, start approval.Envelope, reasons []string) {
	if !call.reported {
		call.reported = true
		c.result.Failures = append(c.result.Failures, Failure{start.CallID, start.Agent, start.Tool, start.At, reasons})
	}
}

// count returns the approvals that count, and says why each other does not.
func (c *Checker) count(call *openCall, start event) (counted []given, whys []string) {
	tally := call.asked()
	for _, g := range call.given {
		switch {
		case g.why != "":
		case tally.BelongsTo(g.Reviewer) && tally.Verdict != approval.VerdictConfirm: // a confirmation, from before it needed review
			g.why = g.ownRequest()
		case tally.CountsOnce(g.Reviewer, g.For) != nil:
			g.why = fmt.Sprintf("The approval of %s is that of someone who already counts.", approval.Person(g.Reviewer, g.For))
		case start.Type == approval.EventStarted && tally.Verdict == approval.VerdictReview:
			g.why = c.lastCheck(&g, call.asked(), start)
		}
		if g.why != "" {
			whys = append(whys, g.why)
			continue
		}
		counted, tally.Reviews = append(counted, g), append(tally.Reviews, g.Review)
	}
	return counted, whys
}

// lastCheck says why an approval no longer held at the start, if it did not. Like the
// engine's, it asks a review by a loan for an enabled borrower and the lender's authority.
func (c *Checker) lastCheck(g *given, call approval.Call, start event) (why string) {
	enabled := func(s state[account]) bool { return !s.value.disabled }
	if !slices.ContainsFunc(c.people.byEmail[g.Reviewer].around(start.At), enabled) {
		return c.lapsed(g.Reviewer)
	}
	email, versions := cmp.Or(g.For, g.Reviewer), c.versionsAtStart(g, call.Tool, start)
	for _, s := range c.people.byEmail[email].around(start.At) {
		for _, v := range versions {
			if grants, ok := v.entitles(email, s.value, call); ok && s.place > g.regainAfter {
				g.grants = slices.Concat(g.grants, grants)
				return ""
			}
		}
	}
	if g.regainAfter > 0 {
		return c.unentitled(email)
	}
	return c.lapsed(email)
}

func (c *Checker) lapsed(email string) string {
	return fmt.Sprintf("It ran on the authority of %s, but by then %s.", email, c.people.now(email).lack())
}

// versionsAtStart returns those that the last check can have gone by. The review's own stands in where
// the log cannot tell: the first release had no version in force, and no event has an amount that was measured anew.
func (c *Checker) versionsAtStart(g *given, tool string, start event) (versions []*version) {
	for _, s := range c.versions.inForce.around(start.At) {
		versions = append(versions, s.value)
		if g.Channel == "" || !reflect.DeepEqual(s.value.tools[tool].Amount, g.version.tools[tool].Amount) {
			versions = append(versions, g.version)
		}
	}
	return versions
}

func namedApprovers(logged approval.Call) []string {
	if approvals := logged.Approvals(); len(approvals) > 0 {
		return []string{fmt.Sprintf("Its record names %s as having approved it.", approval.Reviewers(approvals))}
	}
	return nil
}

// unlogged names the approvals that are in a call's record, and were never an event.
func (o *openCall) unlogged(logged approval.Call) (whys []string) {
	for _, r := range logged.Approvals() {
		if !slices.ContainsFunc(o.given, func(g given) bool { return g.Reviewer == r.Reviewer && g.At.Equal(r.At) }) {
			whys = append(whys, fmt.Sprintf("Its record shows an approval by %s, which the log does not bear out.", r.Reviewer))
		}
	}
	return whys
}

func (o *openCall) shortfall(had int) []string {
	if had >= o.need.Approvals {
		return nil
	}
	return []string{fmt.Sprintf("It needed %s, and had %d.", approval.Count(int64(o.need.Approvals), "approval"), had)}
}
