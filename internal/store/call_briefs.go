package store

import (
	"context"
	"fmt"
	"strings"

	"countersign/internal/approval"
)

// briefColumns stands in for callColumns where a call is only listed.
var briefColumns = shortColumns(approval.BriefLength)

// shortColumns is callColumns with only the start of those that can be large, or nothing of them.
func shortColumns(length int) string {
	columns := strings.Split(callColumns, ",")
	for i, column := range columns {
		switch column = strings.TrimSpace(column); column {
		case "arguments", "original_arguments", "result":
			columns[i] = fmt.Sprintf("substr(%s, 1, %d)", column, length)
		case "context":
			columns[i] = "''"
		case "metadata", "profile", "facts", "total", "request":
			columns[i] = "NULL"
		}
	}
	return strings.Join(columns, ", ")
}

// Brief returns one call as a brief.
func (q Queries) Brief(ctx context.Context, id string) (approval.Call, error) {
	return one(ctx, q, callFields, `SELECT `+briefColumns+` FROM calls WHERE id = $1`, id)
}

// StepBriefs returns the calls of a conversation's steps from first to last, in call order.
func (q Queries) StepBriefs(ctx context.Context, conversationID string, first, last int) ([]approval.Call, error) {
	return all(ctx, q, callFields, `
		SELECT `+briefColumns+` FROM calls WHERE `+inConversation+` AND step BETWEEN $2 AND $3 ORDER BY step, position`,
		conversationID, first, last)
}

// HeldBefore returns, in call order, the briefs of the steps from before the message first that still wait,
// that have ended or changed since the user's latest message, or that the messages up to last go on from.
func (q Queries) HeldBefore(ctx context.Context, conversationID string, first, last int) ([]approval.Call, error) {
	return all(ctx, q, callFields, `
		SELECT `+briefColumns+` FROM calls
		WHERE `+inConversation+` AND step IN (
			SELECT step FROM (
				SELECT open_step AS step FROM runs WHERE id IN (
					SELECT CASE WHEN status = 'paused' THEN id ELSE resumed_from END FROM runs WHERE `+latestIn+`
					UNION SELECT resumed_from FROM runs
					WHERE id IN (SELECT run_id FROM messages WHERE conversation_id = $1 AND seq BETWEEN $2 AND $3))
				UNION SELECT step FROM calls WHERE id IN (SELECT call_id FROM untold_calls WHERE conversation_id = $1)
			) steps WHERE step < $2)
		ORDER BY step, position`, conversationID, first, last)
}

// PausedBriefs returns, in call order, the briefs of the calls that wait in a conversation's pauses.
func (q Queries) PausedBriefs(ctx context.Context, conversationID string) ([]approval.Call, error) {
	return all(ctx, q, callFields, `
		SELECT `+briefColumns+` FROM calls
		WHERE `+inConversation+` AND step IN (SELECT open_step FROM runs WHERE `+openIn+` AND status = 'paused') AND outcome = 'waiting'
		ORDER BY step, position`, conversationID)
}

// VisitCalls is VisitRunCalls for calls by their ids.
func (q Queries) VisitCalls(ctx context.Context, ids []string, visit func(approval.Call)) error {
	return each(ctx, q, callFields, func(c approval.Call) error { visit(c); return nil },
		`SELECT `+shortColumns(0)+` FROM `+q.callsWithIDs("$1"), asJSON{ids})
}

// VisitRunCalls hands over each call that some runs proposed, without any
// arguments or result. visit must not use the database.
func (q Queries) VisitRunCalls(ctx context.Context, runIDs []string, visit func(approval.Call)) error {
	return each(ctx, q, callFields, func(c approval.Call) error { visit(c); return nil },
		`SELECT `+shortColumns(0)+` FROM `+q.callsOfRuns("$1"), asJSON{runIDs})
}
