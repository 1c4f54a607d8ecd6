package view

import (
	"countersign/internal/approval"
	"countersign/web/templates"
)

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
	w := templates.Warning{Text: stored + " Look in the tool’s own system before you approve."}
	if text, twin := approval.CutTwinIDs(w.Text); twin != "" { // a link reads better than an id
		w.Text, w.TwinURL = text, CallPath(twin)
	}
	return w
}

// NoWarning is the WarningMark of a call that has none.
const NoWarning = "none"

// WarningMark stands for a call's warnings in a form or a link.
func WarningMark(c approval.Call) string {
	if _, warnings := approval.SplitWarnings(c.Reason); warnings != "" {
		return approval.Hash(warnings)[:16]
	}
	return NoWarning
}

// MissesWarning reports whether the call has gained a warning since the mark was seen. A request that names none seen misses none.
func MissesWarning(c approval.Call, seen string) bool {
	now := WarningMark(c)
	return c.Decision == approval.Pending && now != NoWarning && seen != "" && seen != now
}

// ErrWarningMissed refuses an approval from a page that did not yet show the call's warning.
func ErrWarningMissed() error {
	return approval.Errorf(approval.Conflict, "Nothing was done, because a warning has just appeared. Read it, and then decide.")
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
