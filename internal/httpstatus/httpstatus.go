// Package httpstatus gives each refusal its HTTP status, for pages and API alike.
package httpstatus

import (
	"net/http"

	"countersign/internal/approval"
)

// Of returns the status for a refusal's code, and 500 for a fault, which has none.
func Of(code approval.Code) int {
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
	case approval.RateLimited:
		return http.StatusTooManyRequests
	case approval.InvalidDecisions, approval.InvalidArguments:
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}
