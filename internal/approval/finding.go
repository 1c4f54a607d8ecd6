package approval

import (
	"slices"
	"strings"
	"time"
)

// Finding is a reviewer's word on what a tool did. It settles an outcome, or corrects one.
type Finding struct {
	Reviewer string    `json:"reviewer"`
	For      string    `json:"for,omitempty"` // the lender, if it was made by a loan
	Was      Outcome   `json:"was"`
	Outcome  Outcome   `json:"outcome"`
	Reason   string    `json:"reason"` // the requester and the model see it
	Note     string    `json:"note"`   // only reviewers and auditors see it
	At       time.Time `json:"at"`
}

// Corrects reports whether the finding turned an outcome round, rather than settled one.
func (f Finding) Corrects() bool { return f.Was.Conclusive() }

const earlierMark = "\nIt had been recorded as "

// Above returns a call's result with the finding put first. What follows
// may hold the tool's error, or its reference for the call.
func (f Finding) Above(result string) string {
	if result == "" {
		return f.words()
	}
	return f.words() + f.leadIn() + result
}

func (f Finding) words() string {
	if f.Corrects() {
		return "A person corrected it to " + string(f.Outcome) + ". Reason: " + f.Reason
	}
	return "A person settled it as " + string(f.Outcome) + ". Reason: " + f.Reason
}

func (f Finding) leadIn() string { return earlierMark + string(f.Was) + ", with: " }

// DecisiveFinding returns the finding that gave the call its outcome. There is none once
// the tool has overruled it, or for a call that the first release settled.
func (c Call) DecisiveFinding() (Finding, bool) {
	if len(c.Findings) == 0 || c.SettledBy == "" && c.CorrectedBy == "" {
		return Finding{}, false
	}
	return c.Findings[len(c.Findings)-1], true
}

// ToolResult is the result without the findings that were put above it.
func (c Call) ToolResult() string {
	result := c.Result
	for _, f := range slices.Backward(c.Findings) {
		if rest, ok := strings.CutPrefix(result, f.words()); ok {
			result = strings.TrimPrefix(rest, f.leadIn())
		}
	}
	return result
}
