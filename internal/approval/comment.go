package approval

import "time"

// MaxCommentsOfSide bounds the requester's comments on a call, and the reviewers'. Every later event of the call repeats them all.
const MaxCommentsOfSide = 20

// Comment is a question or an answer on a pending call. The model never sees it.
type Comment struct {
	By   string    `json:"by"`
	Text string    `json:"text"`
	At   time.Time `json:"at"`
}

// AwaitsAnswer reports whether a reviewer had the last word on a pending call.
func (c Call) AwaitsAnswer() bool {
	return c.Decision == Pending && len(c.Comments) > 0 && !c.BelongsTo(c.Comments[len(c.Comments)-1].By)
}

// HasAnswer reports whether its requester had the last word on a pending call.
func (c Call) HasAnswer() bool {
	return c.Decision == Pending && len(c.Comments) > 0 && !c.AwaitsAnswer()
}
