package view

import (
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Names puts calls into a sentence, as “Issue refund, 50.00 EUR” and “Close account”.
func Names(p *policy.Snapshot, calls []approval.Call) string {
	names := make([]string, len(calls))
	for i, c := range calls {
		names[i] = "“" + p.CallTitle(c) + "”"
	}
	return strings.Join(names, " and ")
}

// others returns the calls of c's step that match, without c.
func others(c approval.Call, step []approval.Call, match func(approval.Call) bool) []approval.Call {
	return slices.DeleteFunc(slices.Clone(step), func(other approval.Call) bool { return other.ID == c.ID || !match(other) })
}

// WaitsFor says why a call of a conversation that people have let through has not started. Otherwise it is empty.
func WaitsFor(p *policy.Snapshot, c approval.Call, step []approval.Call) string {
	if !c.Ready() || !c.Held() || c.ConversationID == "" {
		return ""
	}
	pending := others(c, step, func(other approval.Call) bool { return other.Decision == approval.Pending })
	if len(pending) == 0 {
		return "It runs as soon as the AI has finished what it is doing."
	}
	return "It waits for the decision on " + Names(p, pending) + ", asked for at the same time. If that is withdrawn or expires, this does not run either."
}

// EndedWith says which other call, withdrawn or expired, kept this one from running. Otherwise it is empty.
func EndedWith(p *policy.Snapshot, c approval.Call, step []approval.Call) string {
	ended := others(c, step, func(other approval.Call) bool {
		return other.Decision == approval.Withdrawn || other.Decision == approval.Expired
	})
	switch {
	case len(ended) == 0 || !c.Held() || !c.Decision.Permits():
		return ""
	case ended[0].Decision == approval.Expired:
		return "It waited for " + Names(p, ended) + ", which nobody decided in time."
	}
	return "It was withdrawn together with " + Names(p, ended) + "."
}

// WithdrawnWith returns the other calls that withdrawing c would stop, and words that name them.
func WithdrawnWith(p *policy.Snapshot, c approval.Call, step []approval.Call) ([]approval.Call, string) {
	also := others(c, step, approval.Call.HeldBack)
	if len(also) == 0 {
		return nil, ""
	}
	return also, "Withdrawing this also stops " + Names(p, also) + ", asked for at the same time."
}
