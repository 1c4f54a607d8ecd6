// Package httpdoor is what the doors share of HTTP: statuses, bearer tokens,
// problem details, and bodies and answers that wait their turn.
package httpdoor

import (
	"net/http"

	"countersign/internal/approval"
)

// The codes that only HTTP has.
const (
	WrongMethod approval.Code = "method_not_allowed"
	internal    approval.Code = "internal"
)

// Status returns the status for a refusal's code, and 500 for a fault, which has none.
func Status(code approval.Code) int {
	switch code {
	case approval.BadRequest:
		return http.StatusBadRequest
	case approval.Unauthenticated:
		return http.StatusUnauthorized
	case approval.Forbidden:
		return http.StatusForbidden
	case approval.NotFound:
		return http.StatusNotFound
	case approval.NotPaused, approval.AlreadyDecided, approval.TooLate, approval.StaleRevision,
		approval.ToolMissing, approval.IsBlocked, approval.Busy, approval.Conflict, approval.Mismatch:
		return http.StatusConflict
	case approval.TooLarge:
		return http.StatusRequestEntityTooLarge
	case approval.RateLimited, approval.OverBudget:
		return http.StatusTooManyRequests
	case approval.InvalidDecisions, approval.InvalidArguments:
		return http.StatusUnprocessableEntity
	case WrongMethod:
		return http.StatusMethodNotAllowed
	case approval.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
