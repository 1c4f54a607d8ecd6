package authority

import (
	"errors"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
)

var errNoReview = errors.New("its call holds no review")

func (c *Checker) review(call *openCall, e event) error {
	logged := *e.Call
	if len(logged.Reviews) == 0 {
		return errNoReview
	}
	r, v := logged.Reviews[len(logged.Reviews)-1], c.versions.byHash[logged.ConfigSHA256]
	if call.need.Verdict == approval.VerdictConfirm && !call.asked().BelongsTo(r.Reviewer) {
		call.fault(fmt.Sprintf("%s answered it, though it was its requester's to confirm.", r.Reviewer))
	}
	switch {
	case v == nil:
		call.fault(unloggedVersion)
	case r.Action == approval.Edit:
		c.edit(call, r, v, e)
	case r.Action == approval.Approve:
		c.approve(call, r, v, e)
	}
	if e.Data != nil {
		return c.noteStanding(e)
	}
	return nil
}

func (c *Checker) approve(call *openCall, r approval.Review, v *version, e event) {
	logged, sameVersion := *e.Call, v == call.version
	call.requireUnchanged(slices.Concat(call.fixedParts(logged), call.revisedParts(logged), []part{
		{"currency", sameVersion && logged.Currency != call.currency},
	}))
	call.measure(logged, v)
	call.raise(logged, v)
	call.given = append(call.given, c.judge(call, r, e))
	// The first release put a new version's reviewers in place of the old ones, where no role was both.
	if r.Channel == "" && !sameVersion {
		call.need.Reviewers = logged.Requirement().Reviewers
	}
}

// edit voids the earlier approvals. It takes authority over the call both as it was and as it becomes.
func (c *Checker) edit(call *openCall, r approval.Review, v *version, e event) {
	logged := *e.Call
	call.requireUnchanged(append(call.fixedParts(logged),
		part{"revision", logged.Revision != call.revision+1},
		part{"escalation", !logged.EscalatedAt.IsZero() && !logged.EscalatedAt.Equal(call.escalatedAt)},
	))
	couldDecide := c.couldDecide(r.Reviewer, call.asked(), v, e)
	call.measure(logged, v)
	call.revise(logged)
	g := c.judge(call, r, e)
	if g.why == "" && !couldDecide {
		g.why = fmt.Sprintf("%s edited it, though it was not theirs to decide.", r.Reviewer)
	}
	call.given = []given{g}
}

// couldDecide takes any authority, since a review does not say which it had before its edit.
func (c *Checker) couldDecide(email string, call approval.Call, v *version, e event) bool {
	actor := approval.Actor{Email: email}
	for _, l := range c.loansInForce(email, e.At) {
		actor.Loans = append(actor.Loans, l.Loan)
	}
	for _, s := range c.people.byEmail[email].around(e.At) {
		if actor.Roles = s.value.roleNames(); v.roles.May(actor, authz.Decide, call) {
			return true
		}
	}
	return call.Verdict == approval.VerdictConfirm && call.BelongsTo(email) // who may have no account
}
