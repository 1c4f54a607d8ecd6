package audit

import (
	"slices"

	"countersign/internal/approval"
	"countersign/internal/audit/authority"
)

// CallAuthority is what the check says of one call.
type CallAuthority int

// What it can say.
const (
	CallNotRun     CallAuthority = iota
	CallApproved                 // it had its approvals
	CallAllowed                  // it needed none
	CallUnapproved               // it ran without them
	CallErased
	CallNotReached
	CallUncheckable // the log is damaged
)

// OfCall judges a timeline's call, with the reasons if it is CallUnapproved. The
// timeline is the fresher of the two, so damage or an erasure there comes first.
func (a Authority) OfCall(t Timeline) (_ CallAuthority, reasons []string) {
	start, ran := lastStart(t.Entries)
	failure := slices.IndexFunc(a.Failures, func(f authority.Failure) bool { return f.CallID == t.Call.ID })
	switch {
	case !ran:
		return CallNotRun, nil
	case slices.ContainsFunc(t.Entries, func(e Entry) bool { return e.Damaged }):
		return CallUncheckable, nil
	case failure >= 0:
		return CallUnapproved, a.Failures[failure].Reasons
	case start.Event == nil:
		return CallErased, nil
	case a.Broken != nil || a.Damaged > 0:
		return CallUncheckable, nil
	case start.Seq == approval.Unsealed || start.Seq >= a.Checked:
		return CallNotReached, nil
	case start.Decision == approval.Allowed:
		return CallAllowed, nil
	}
	return CallApproved, nil
}

// lastStart returns the last event at which the checker judges the call.
func lastStart(entries []Entry) (start Entry, ran bool) {
	for _, e := range entries {
		if authority.Starts(e.Envelope, ran) {
			start, ran = e, true
		}
	}
	return start, ran
}
