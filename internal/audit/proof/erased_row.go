package proof

import (
	"encoding/json"
	"time"

	"countersign/internal/approval"
)

// erasedRow is an erased call in a pack of version 1. Verifiers rebuild it byte for byte,
// so it keeps these fields in this order, whatever a call gains.
type erasedRow struct {
	ID                string            `json:"id"`
	Agent             string            `json:"agent"`
	Tool              string            `json:"tool"`
	Requester         string            `json:"requester"`
	RequestedAt       time.Time         `json:"requested_at"`
	Metadata          struct{}          `json:"metadata"`
	Facts             json.RawMessage   `json:"facts"`
	Amount            json.RawMessage   `json:"amount"`
	MinorUnits        bool              `json:"minor_units"`
	OriginalArguments struct{}          `json:"original_arguments"`
	Arguments         struct{}          `json:"arguments"`
	Revision          int               `json:"revision"`
	Reason            string            `json:"reason"`
	Total             json.RawMessage   `json:"total"`
	ApprovalsNeeded   int               `json:"approvals_needed"`
	ConfigSHA256      string            `json:"config_sha256"`
	Decision          approval.Decision `json:"decision"`
	Outcome           approval.Outcome  `json:"outcome"`
	RunID             *string           `json:"run_id"`
	Via               *string           `json:"via"`
	Context           *string           `json:"context"`
	Currency          *string           `json:"currency"`
	Verdict           *string           `json:"verdict"`
	Rule              *string           `json:"rule"`
	ExpiresAt         *time.Time        `json:"expires_at"`
	Reviews           []erasedReview    `json:"reviews"`
	DecidedAt         *time.Time        `json:"decided_at"`
	StartedAt         *time.Time        `json:"started_at"`
	FinishedAt        *time.Time        `json:"finished_at"`
	SettledBy         *string           `json:"settled_by"`
	Result            *string           `json:"result"`
}

type erasedReview struct {
	Reviewer string    `json:"reviewer"`
	Role     string    `json:"role"`
	Action   string    `json:"action"`
	Revision int       `json:"revision"`
	Reason   string    `json:"reason"`
	Note     string    `json:"note"`
	At       time.Time `json:"at"`
}

// ErasedText returns the call of a Trail as exports have it.
func ErasedText(c approval.Call) ([]byte, error) {
	row := erasedRow{
		ID: c.ID, Agent: c.Agent, Tool: c.Tool, Requester: c.Requester, RequestedAt: c.RequestedAt, Decision: c.Decision, Outcome: c.Outcome,
		Rule: approval.OrNull(c.Rule), Reviews: []erasedReview{}, DecidedAt: approval.OrNull(c.DecidedAt),
		StartedAt: approval.OrNull(c.StartedAt), FinishedAt: approval.OrNull(c.FinishedAt), SettledBy: approval.OrNull(c.SettledBy),
	}
	for _, r := range c.Reviews {
		row.Reviews = append(row.Reviews, erasedReview{Reviewer: r.Reviewer, At: r.At})
	}
	if c.Outcome.Answered() {
		row.Result = new("")
	}
	return approval.Marshal(row)
}
