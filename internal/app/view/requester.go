package view

import (
	"countersign/internal/approval"
	"countersign/internal/policy"
)

// IsStaff is true for those who read calls in the inbox, their own too.
func IsStaff(p *policy.Snapshot, a approval.Actor) bool {
	return p.Roles.Reviews(a) || p.Roles.MayAudit(a.Roles)
}

// InOwnWords rewords for a requester the refusals that were written for staff. The page says beside them how the request stands.
func InOwnWords(refusal error) string {
	switch approval.CodeOf(refusal) {
	case approval.AlreadyDecided:
		return "Nothing was changed, since this request was already decided."
	case approval.TooLate:
		return "It is too late: this request has expired."
	case approval.NotPaused:
		return "Nothing was changed, since this request is not waiting just now."
	case approval.StaleRevision:
		return "Nothing was done, since this request has changed. Read it again."
	case approval.IsBlocked:
		return "This cannot be done just now. You can decline it, or try again later."
	case approval.ToolMissing:
		return "This can no longer be done as it was asked for. Decline it, and ask again."
	}
	return refusal.Error()
}
