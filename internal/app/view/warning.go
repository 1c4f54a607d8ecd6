package view

import (
	"regexp"

	"countersign/internal/approval"
	"countersign/web/templates"
)

var callID = regexp.MustCompile(`\bcall_[0-9a-f]{32}\b`)

// Warning says that a pending call may repeat one that has run. It is empty if nothing suggests that.
// The stored words are for staff; a requester gets some about their request.
func Warning(c approval.Call, staff bool) templates.Warning {
	_, stored := approval.SplitWarnings(c.Reason)
	switch {
	case stored == "" || c.Decision != approval.Pending:
		return templates.Warning{}
	case !staff && c.Verdict == approval.VerdictConfirm:
		return templates.Warning{Text: "Check whether it went through before you confirm it."}
	case !staff:
		return templates.Warning{Text: "A person will check that first."}
	}
	w := templates.Warning{Text: stored, Advice: "Look in the tool’s own system before you approve."}
	if twin := callID.FindString(stored); twin != "" {
		w.TwinURL = CallPath(twin)
	}
	return w
}

// Reason returns the rule's reason without any warning.
func Reason(c approval.Call) string {
	plain, _ := approval.SplitWarnings(c.Reason)
	return plain
}

// Reviewers returns, say, ", from the role manager or director", or "" if any role will do.
func Reviewers(c approval.Call) string {
	if roles := c.Requirement().ReviewersInWords(); roles != "" {
		return ", from the role " + roles
	}
	return ""
}
