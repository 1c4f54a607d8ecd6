package approval

import (
	"slices"
	"strings"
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

// Channel is the way by which a review came. Reviews of the first release have none.
type Channel string

// The channels.
const (
	ChannelPage     Channel = "page"     // a browser session
	ChannelAPI      Channel = "api"      // a token
	ChannelSlack    Channel = "slack"    // a button of the Slack app
	ChannelStanding Channel = "standing" // a standing approval, given ahead of the call
)

// Review is one person's action on one revision of a call. An edit carries the
// revision that it made. The requester's own confirmation has no role.
type Review struct {
	Reviewer string    `json:"reviewer"`
	Role     string    `json:"role"`     // the role that entitled them
	For      string    `json:"for"`      // the lender, if that was by a loan
	Standing string    `json:"standing"` // the standing approval, if it was given ahead of the call
	Channel  Channel   `json:"channel"`
	Action   Action    `json:"action"`
	Revision int       `json:"revision"`
	Reason   string    `json:"reason"` // the requester and the model see it
	Note     string    `json:"note"`   // only reviewers and auditors see it
	At       time.Time `json:"at"`
}

// MarshalJSON writes what is absent as null.
func (r Review) MarshalJSON() ([]byte, error) {
	type plain Review
	return Marshal(struct {
		plain
		For      *string  `json:"for"`
		Standing *string  `json:"standing"`
		Channel  *Channel `json:"channel"`
	}{plain(r), OrNull(r.For), OrNull(r.Standing), OrNull(r.Channel)})
}

// People returns who took part in the review: the reviewer, and any lender.
func (r Review) People() []string {
	if r.For == "" {
		return []string{r.Reviewer}
	}
	return []string{r.Reviewer, r.For}
}

// Person names a reviewer, and the lender if they acted by a loan.
func Person(reviewer, lender string) string {
	if lender == "" {
		return reviewer
	}
	return reviewer + " for " + lender
}

// Reviewers names those who gave the reviews.
func Reviewers(reviews []Review) string {
	names := make([]string, len(reviews))
	for i, r := range reviews {
		names[i] = Person(r.Reviewer, r.For)
	}
	return strings.Join(names, " and ")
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

// DecisiveReviews returns the reviews that explain how the call stands: its rejection, or the approvals
// that count, an editor's first. What was said before a rejection, an expiry or a withdrawal explains nothing.
func (c Call) DecisiveReviews() []Review {
	if rejection, ok := c.LastReview(Reject); ok {
		return []Review{rejection}
	}
	if c.Decision == Expired || c.Decision == Withdrawn {
		return nil
	}
	return c.Approvals()
}

// ApprovalOf returns the approval of the current revision that email gave, or lent their roles for.
func (c Call) ApprovalOf(email string) (Review, bool) {
	for _, r := range c.Approvals() {
		if slices.ContainsFunc(r.People(), func(person string) bool { return SamePerson(person, email) }) {
			return r, true
		}
	}
	return Review{}, false
}

// ApprovedBy reports whether email already counts towards the current revision's approvals.
func (c Call) ApprovedBy(email string) bool {
	_, approved := c.ApprovalOf(email)
	return approved
}

// CountsOnce refuses an approval by a reviewer, or for a lender, who already counts.
func (c Call) CountsOnce(reviewer, lender string) error {
	if r, approved := c.ApprovalOf(reviewer); approved && r.For == reviewer {
		return Errorf(AlreadyDecided, "%s already approved this call for you; it needs someone else's approval too.", r.Reviewer)
	} else if approved {
		return ErrApprovedTwice(reviewer)
	}
	if lender != "" && c.ApprovedBy(lender) {
		return Errorf(AlreadyDecided, "You would approve for %s, who already counts towards this call; it needs someone else's approval too.", lender)
	}
	return nil
}

// HasReview reports whether email took that action on that revision.
func (c Call) HasReview(email string, action Action, revision int) bool {
	return slices.ContainsFunc(c.Reviews, func(r Review) bool {
		return r.Reviewer == email && r.Action == action && r.Revision == revision
	})
}

// ReviewedBy reports whether email reviewed any revision of someone else's call, or it was reviewed for them.
func (c Call) ReviewedBy(email string) bool {
	return !c.BelongsTo(email) && slices.ContainsFunc(c.Reviews, func(r Review) bool { return slices.Contains(r.People(), email) })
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
		if r.Action != Reject && r.Standing == "" && !c.BelongsTo(r.Reviewer) && r.At.Sub(c.RequestedAt) < 10*time.Second {
			return r, true
		}
	}
	return Review{}, false
}
