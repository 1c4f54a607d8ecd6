package engine

import (
	"encoding/json"
	"strings"

	"countersign/internal/approval"
)

// Decision is what a person answers to one revision of a held call.
type Decision struct {
	Action    approval.Action `json:"action"`
	Arguments json.RawMessage `json:"arguments,omitempty"` // all of them, for an edit
	Revision  int             `json:"revision,omitempty"`  // 0 means 1, so that nobody approves an edit unseen
	Reason    string          `json:"reason,omitempty"`
	Note      string          `json:"note,omitempty"`
}

// Rest is the key of the decision for a pause's other undecided calls.
const Rest = "*"

// checked returns the decision as it is recorded, or why it makes no sense.
func (d Decision) checked() (_ Decision, err error) {
	d.Action = approval.Action(strings.ToLower(strings.TrimSpace(string(d.Action))))
	hasArguments := approval.Present(d.Arguments)
	switch {
	case d.Action != approval.Approve && d.Action != approval.Reject && d.Action != approval.Edit:
		return d, approval.Errorf(approval.InvalidDecisions, "action must be approve, reject or edit.")
	case d.Action == approval.Edit && !hasArguments:
		return d, approval.Errorf(approval.InvalidDecisions, "An edit needs the new arguments.")
	case d.Action != approval.Edit && hasArguments:
		return d, approval.Errorf(approval.InvalidDecisions, "Only an edit takes arguments.")
	case d.Revision < 0:
		return d, approval.Errorf(approval.InvalidDecisions, "revision counts from 1.")
	}
	d.Revision = max(d.Revision, 1)
	if d.Reason, err = remark("reason", d.Reason); err != nil {
		return d, err
	}
	d.Note, err = remark("note", d.Note)
	return d, err
}

// remark tidies a short text that a person typed.
func remark(field, text string) (string, error) {
	if len(text) > approval.MaxReason {
		return "", approval.Errorf(approval.TooLarge, "The %s is longer than the limit of %d KiB.", field, approval.MaxReason>>10).At(field)
	}
	return strings.TrimSpace(strings.ReplaceAll(approval.Clean(text), "\r\n", "\n")), nil
}
