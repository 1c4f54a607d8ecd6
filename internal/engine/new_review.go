package engine

import (
	"encoding/json"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// NewReview is what a person answers to one revision of a held call. The API calls it a decision.
type NewReview struct {
	Action    approval.Action `json:"action"`
	Arguments json.RawMessage `json:"arguments,omitempty"` // all of them, for an edit
	Revision  int             `json:"revision,omitempty"`  // 0 means 1, so that nobody approves an edit unseen
	Reason    string          `json:"reason,omitempty"`
	Note      string          `json:"note,omitempty"`
	Standing  *NewStanding    `json:"standing,omitempty"`

	// Shows is set by a door that cannot show every call whole. It is asked under the call's lock, and refuses those.
	Shows func(*policy.Snapshot, approval.Call) error `json:"-"`
}

// checked returns the review as it is recorded, or why it makes no sense.
func (r NewReview) checked() (_ NewReview, err error) {
	r.Action = approval.Action(strings.ToLower(strings.TrimSpace(string(r.Action))))
	hasArguments := approval.Present(r.Arguments)
	switch {
	case r.Action != approval.Approve && r.Action != approval.Reject && r.Action != approval.Edit:
		return r, approval.Errorf(approval.InvalidDecisions, "action must be approve, reject or edit.")
	case r.Action == approval.Edit && !hasArguments:
		return r, approval.Errorf(approval.InvalidDecisions, "An edit needs the new arguments.")
	case r.Action != approval.Edit && hasArguments:
		return r, approval.Errorf(approval.InvalidDecisions, "Only an edit takes arguments.")
	case r.Action != approval.Approve && r.Standing != nil:
		return r, approval.Errorf(approval.InvalidDecisions, "Only an approval takes standing.").At("standing")
	case r.Revision < 0:
		return r, approval.Errorf(approval.InvalidDecisions, "revision counts from 1.")
	}
	r.Revision = max(r.Revision, 1)
	if r.Reason, err = remark("reason", r.Reason); err != nil {
		return r, err
	}
	r.Note, err = remark("note", r.Note)
	return r, err
}

// remark tidies a short text that a person typed.
func remark(field, text string) (string, error) {
	if len(text) > approval.MaxReason {
		return "", approval.Errorf(approval.TooLarge, "The %s is longer than the limit of %d KiB.", field, approval.MaxReason>>10).At(field)
	}
	return strings.TrimSpace(strings.ReplaceAll(approval.Clean(text), "\r\n", "\n")), nil
}
