package engine

import (
	"bytes"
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

// UnmarshalJSON reads a decision object, or true or false for approve or reject.
func (d *Decision) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "true":
		*d = Decision{Action: approval.Approve}
		return nil
	case "false":
		*d = Decision{Action: approval.Reject}
		return nil
	}
	type plain Decision
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode((*plain)(d)); err != nil {
		return approval.Errorf(approval.InvalidDecisions,
			"A decision is true, false, or an object with action and, optionally, arguments, revision, reason and note (%v).", err)
	}
	return nil
}

// checked returns the decision as it is recorded, or why it makes no sense.
func (d Decision) checked() (_ Decision, err error) {
	d.Action = approval.Action(strings.ToLower(strings.TrimSpace(string(d.Action))))
	hasArguments := len(d.Arguments) > 0 && string(d.Arguments) != "null"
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
