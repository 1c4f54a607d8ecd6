package approval

import (
	"slices"
	"time"
)

// Action is what a person does with a held call.
type Action string

// The actions.
const (
	Approve Action = "approve"
	Reject  Action = "reject"
	Edit    Action = "edit"
)

// Review is one person's action on one revision of a call. An edit carries the
// revision that it made. The requester's own confirmation has no role.
type Review struct {
	Reviewer string    `json:"reviewer"`
	Role     string    `json:"role"` // the role that entitled them
	Action   Action    `json:"action"`
	Revision int       `json:"revision"`
	Reason   string    `json:"reason"` // the requester and the model see it
	Note     string    `json:"note"`   // only reviewers and auditors see it
	At       time.Time `json:"at"`
}

// Approvals returns the reviews that count towards running the current
// revision. A confirmation never counts as a review.
func (c Call) Approvals() []Review {
	var counted []Review
	for _, r := range c.Reviews {
		if r.Action != Reject && r.Revision == c.Revision && c.BelongsTo(r.Reviewer) == (c.Verdict == VerdictConfirm) {
			counted = append(counted, r)
		}
	}
	return counted
}

// StandingReviews returns the reviews that explain how the call stands: its rejection, or the approvals
// that count, an editor's first. What was said before a rejection, an expiry or a withdrawal explains nothing.
func (c Call) StandingReviews() []Review {
	if rejection, ok := c.LastReview(Reject); ok {
		return []Review{rejection}
	}
	if c.Decision == Expired || c.Decision == Withdrawn {
		return nil
	}
	return c.Approvals()
}

// ApprovedBy reports whether email has approved the current revision.
func (c Call) ApprovedBy(email string) bool {
	return slices.ContainsFunc(c.Approvals(), func(r Review) bool { return SamePerson(r.Reviewer, email) })
}

// HasReview reports whether email took that action on that revision.
func (c Call) HasReview(email string, action Action, revision int) bool {
	return slices.ContainsFunc(c.Reviews, func(r Review) bool {
		return r.Reviewer == email && r.Action == action && r.Revision == revision
	})
}

// ReviewedBy reports whether email reviewed any revision of someone else's call.
func (c Call) ReviewedBy(email string) bool {
	return !c.BelongsTo(email) && slices.ContainsFunc(c.Reviews, func(r Review) bool { return r.Reviewer == email })
}

// LastReview returns the latest review with the given action.
func (c Call) LastReview(action Action) (Review, bool) {
	for _, r := range slices.Backward(c.Reviews) {
		if r.Action == action {
			return r, true
		}
	}
	return Review{}, false
}

// HastyReview returns the first approval or edit that a reviewer gave within ten seconds of the request.
func (c Call) HastyReview() (Review, bool) {
	for _, r := range c.Reviews {
		if r.Action != Reject && !c.BelongsTo(r.Reviewer) && r.At.Sub(c.RequestedAt) < 10*time.Second {
			return r, true
		}
	}
	return Review{}, false
}
