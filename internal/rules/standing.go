package rules

import (
	"time"

	"countersign/internal/approval"
	"countersign/internal/expr"
)

// Standing returns a standing approval of calls like this one up to its amount, not yet given
// by anyone, and the longest that it may last. Its error is an *approval.Error that says why there can be none.
func (s *Set) Standing(c approval.Call) (_ approval.Standing, longest time.Duration, err error) {
	r := s.named(c.Rule)
	_, countable := c.Amount.Countable()
	switch {
	case r.Standing == nil || c.Verdict != approval.VerdictReview:
		return noStanding("The rule that holds this call permits no standing approval.")
	case c.ApprovalsNeeded > 1 || r.Approvals > 1:
		return noStanding("A call that needs several approvals can have no standing approval.")
	case !countable && s.cfg.Tools[c.Tool].Amount != nil:
		return noStanding("A call whose amount is missing or negative can have no standing approval.")
	}
	value, err := r.standingPer.Key(expr.VarsOf(c))
	if err != nil || value == "null" {
		return noStanding("This call has no value for the rule's standing.per, so it can have no standing approval.")
	}
	version := s.StandingVersion(c.Rule, c.Tool)
	return approval.Standing{
		CallID: c.ID, UpTo: c.Amount, Rule: r.Name, ReviewerRoles: r.Reviewers, Agent: c.Agent, Tool: c.Tool, Team: c.Team,
		Currency: c.Currency, MinorUnits: c.MinorUnits, Decimals: c.Decimals, CurrencyVaries: c.CurrencyVaries,
		Requester: c.Requester, Via: c.Via, Per: r.standingPer.Written, Value: shownValue(value),
		Key: approval.Hash(version, c.Requester, c.Via, c.Agent, c.Tool, c.Team, c.Currency, value), Version: version,
	}, r.Standing.Max, nil
}

func noStanding(why string) (approval.Standing, time.Duration, error) {
	return approval.Standing{}, 0, approval.Errorf(approval.InvalidDecisions, "%s", why).At("standing")
}

// StandingVersion is what a standing approval of a tool under a rule must have been given under to be in force.
func (s *Set) StandingVersion(rule, tool string) string {
	return s.cfg.RuleVersion(s.named(rule).Rule, tool)
}
