package approval

import (
	"slices"
	"strings"
)

// Requirement is what a call needs before it may run.
type Requirement struct {
	Verdict   Verdict
	Approvals int        // 1 for confirm, 0 for allow and block
	Reviewers [][]string // a reviewer needs one role from each list
}

func (v Verdict) strictness() int {
	return slices.Index([]Verdict{VerdictAllow, VerdictConfirm, VerdictReview, VerdictBlock}, v)
}

// And returns the least that meets both requirements.
func (r Requirement) And(other Requirement) Requirement {
	if other.Verdict.strictness() > r.Verdict.strictness() {
		r.Verdict = other.Verdict
	}
	r.Approvals, r.Reviewers = max(r.Approvals, other.Approvals), slices.Clone(r.Reviewers)
	for _, roles := range other.Reviewers {
		if !r.lists(roles) {
			r.Reviewers = append(r.Reviewers, roles)
		}
	}
	return r
}

// Admitting returns the requirement with more roles in each list of reviewers.
func (r Requirement) Admitting(more []string) Requirement {
	r.Reviewers = slices.Clone(r.Reviewers)
	for i, roles := range r.Reviewers {
		added := slices.DeleteFunc(slices.Clone(more), func(role string) bool { return slices.Contains(roles, role) })
		r.Reviewers[i] = slices.Concat(roles, added)
	}
	return r
}

// StricterThan reports whether r asks for anything that other does not.
func (r Requirement) StricterThan(other Requirement) bool {
	narrower := slices.ContainsFunc(r.Reviewers, func(roles []string) bool { return !other.lists(roles) })
	return narrower || r.Approvals > other.Approvals || r.Verdict.strictness() > other.Verdict.strictness()
}

func (r Requirement) lists(roles []string) bool {
	return slices.ContainsFunc(r.Reviewers, func(listed []string) bool { return slices.Equal(listed, roles) })
}

// ReviewersInWords returns, say, "manager or director, and also compliance".
func (r Requirement) ReviewersInWords() string {
	lists := make([]string, len(r.Reviewers))
	for i, roles := range r.Reviewers {
		lists[i] = strings.Join(roles, " or ")
	}
	return strings.Join(lists, ", and also ")
}

// Requirement returns what is stored as the call's need.
func (c Call) Requirement() Requirement {
	r := Requirement{Verdict: c.Verdict, Approvals: c.ApprovalsNeeded}
	if len(c.ReviewerRoles) > 0 {
		r.Reviewers = append([][]string{c.ReviewerRoles}, c.AlsoReviewerRoles...)
	}
	return r
}

// Requiring returns the call with another requirement.
func (c Call) Requiring(r Requirement) Call {
	c.Verdict, c.ApprovalsNeeded, c.ReviewerRoles, c.AlsoReviewerRoles = r.Verdict, r.Approvals, nil, nil
	if len(r.Reviewers) > 0 {
		c.ReviewerRoles = r.Reviewers[0]
	}
	if len(r.Reviewers) > 1 {
		c.AlsoReviewerRoles = r.Reviewers[1:]
	}
	return c
}
