package store

import (
	"context"
	"math"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// A call's columns: those set once, then those that change.
const (
	callFixed = `id, conversation_id, run_id, step, position, agent, tool, requester, via, requested_at, context, metadata,
		original_arguments, external, expires_at, profile`
	callState = `requester_roles, facts, amount, arguments, revision, verdict, rule, reason, total, approvals_needed,
		reviewer_roles, config_sha256, reviews, decision, decided_at, outcome, attempts, deadline, started_at, finished_at,
		settled_by, result, also_reviewer_roles, restored, currency, minor_units, decimals, currency_varies, request, mapping,
		sent_fingerprint, refusals, corrected_by, findings, team, comments, escalated_at, escalated_to, escalates_at, stranded`
	callColumns = callFixed + `, ` + callState
)

func callFields(c *approval.Call) []any {
	return append([]any{&c.ID, &c.ConversationID, &c.RunID, &c.Step, &c.Position, &c.Agent, &c.Tool, &c.Requester, &c.Via,
		micros{&c.RequestedAt}, &c.Context, asJSON{&c.Metadata}, &c.OriginalArguments,
		&c.External, micros{&c.ExpiresAt}, asJSON{&c.Profile}}, callStateFields(c)...)
}

func callStateFields(c *approval.Call) []any {
	return []any{asJSON{&c.RequesterRoles}, verbatim{&c.Facts}, &c.Amount, &c.Arguments, &c.Revision, &c.Verdict, &c.Rule,
		&c.Reason, asJSON{&c.Total}, &c.ApprovalsNeeded, asJSON{&c.ReviewerRoles}, &c.ConfigSHA256, asJSON{&c.Reviews},
		&c.Decision, micros{&c.DecidedAt}, &c.Outcome, &c.Attempts, micros{&c.Deadline}, micros{&c.StartedAt},
		micros{&c.FinishedAt}, &c.SettledBy, &c.Result, asJSON{&c.AlsoReviewerRoles}, &c.Restored, &c.Currency, &c.MinorUnits,
		&c.Decimals, &c.CurrencyVaries, asJSON{&c.Request}, &c.Mapping, &c.SentFingerprint, &c.Refusals, &c.CorrectedBy,
		asJSON{&c.Findings}, &c.Team, asJSON{&c.Comments}, micros{&c.EscalatedAt}, asJSON{&c.EscalatedTo}, micros{&c.EscalatesAt}, &c.Stranded}
}

// countable returns the amount for the column that limits are compared with.
func countable(a approval.Amount) *string {
	d, ok := a.Countable()
	if !ok {
		return nil
	}
	return new(d.String())
}

// dueAt orders calls by deadline, those without one last.
func dueAt(c approval.Call) int64 {
	if c.ExpiresAt.IsZero() {
		return math.MaxInt64
	}
	return c.ExpiresAt.UnixMicro()
}

// Call returns one call.
func (q Queries) Call(ctx context.Context, id string) (approval.Call, error) {
	return one(ctx, q, callFields, `SELECT `+callColumns+` FROM calls WHERE id = $1`, id)
}

// LockCall returns a call from outside, and keeps everyone else from changing it.
func (tx *Tx) LockCall(ctx context.Context, id string) (approval.Call, error) {
	return lockOne(ctx, tx, callFields, `SELECT `+callColumns+` FROM calls WHERE id = $1`, id)
}

// callsWithIDs returns, as the table c, the calls whose ids are in a JSON array.
func (q Queries) callsWithIDs(array string) string {
	ids := q.textsOf(opaque(array))
	if q.IsSQLite() {
		return `(SELECT * FROM calls WHERE id IN (SELECT value FROM ` + ids + `)) c`
	}
	// Left to itself PostgreSQL expects a hundred ids, and keeps a plan that reads the whole table.
	return ids + ` ids, LATERAL (SELECT * FROM calls WHERE id = ids.value OFFSET 0) c`
}

// Partial indexes are chosen by the text of their condition, so queries repeat it.
const inConversation = `conversation_id <> '' AND conversation_id = $1`

// StepCalls returns the calls of one step, in call order.
func (q Queries) StepCalls(ctx context.Context, conversationID string, step int) ([]approval.Call, error) {
	return all(ctx, q, callFields, `SELECT `+callColumns+` FROM calls WHERE `+inConversation+` AND step = $2 ORDER BY position`,
		conversationID, step)
}

// ConversationCalls returns all calls of a conversation, in call order.
func (q Queries) ConversationCalls(ctx context.Context, conversationID string) ([]approval.Call, error) {
	return all(ctx, q, callFields, `SELECT `+callColumns+` FROM calls WHERE `+inConversation+` ORDER BY step, position`, conversationID)
}

// InsertCall adds a call.
func (tx *Tx) InsertCall(ctx context.Context, c approval.Call) error {
	tx.publishCall(c)
	fingerprint := c.Fingerprint(c.Arguments)
	args := append(params(callFields(&c)), countable(c.Amount), fingerprint, fingerprint, dueAt(c), c.StandingID())
	values := placeholders(1, len(args)) + `, ` + nextChangeOf(c, &args)
	err := tx.later(ctx, "calls", `
		INSERT INTO calls (`+callColumns+`, countable, fingerprint, first_fingerprint, due_at, standing, changed) VALUES (`+values+`)`, args...)
	if err != nil {
		return err
	}
	return tx.addReviewers(ctx, c, c.Reviews)
}

// UpdateCall stores a changed call, provided that it is still as in was.
func (tx *Tx) UpdateCall(ctx context.Context, c, was approval.Call) error {
	tx.publishCall(c)
	if c.Outcome.Unsettled() || was.Outcome.Answered() || c.Attempts > 1 {
		tx.Publish(live.Inbox, live.Doubt(c.Requester)) // the warnings of identical calls change
	}
	if c.AwaitsAnswer() != was.AwaitsAnswer() {
		tx.Publish(live.Chats(c.Requester))
	}
	args := params{was.ID, was.Decision, was.Outcome, was.Revision, was.Attempts}
	columns, values := callState+`, countable`, append(callStateFields(&c), countable(c.Amount))
	if c.Revision != was.Revision {
		columns, values = columns+`, fingerprint`, append(values, c.Fingerprint(c.Arguments))
	}
	if _, hasty := c.HastyReview(); hasty && len(c.Reviews) > len(was.Reviews) {
		columns, values = columns+`, hasty`, append(values, true)
	}
	if c.ByLoan() {
		columns, values = columns+`, by_loan`, append(values, true)
	}
	if !c.ExpiresAt.Equal(was.ExpiresAt) {
		columns, values = columns+`, expires_at, due_at`, append(values, micros{&c.ExpiresAt}, dueAt(c))
	}
	state := args.row(values...) + `, changed = ` + nextChangeOf(c, &args)
	err := tx.laterIf(ctx, "calls", `
		UPDATE calls SET (`+columns+`) = `+state+`
		WHERE id = $1 AND decision = $2 AND outcome = $3 AND revision = $4 AND attempts = $5`, args...)
	if err != nil {
		return err
	}
	return tx.addReviewers(ctx, c, c.Reviews[len(was.Reviews):])
}

func (tx *Tx) addReviewers(ctx context.Context, c approval.Call, reviews []approval.Review) error {
	for _, review := range reviews {
		for _, person := range review.People() {
			err := tx.later(ctx, "call_reviewers", `
				INSERT INTO call_reviewers (reviewer, requested_at, id, reviewed) VALUES ($1, $2, $3, $4)
				ON CONFLICT (reviewer, requested_at, id) DO UPDATE SET reviewed = excluded.reviewed`,
				person, at(c.RequestedAt), c.ID, review.Revision)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *Tx) publishCall(c approval.Call) {
	tx.Publish(live.Call(c.ID))
	if c.ConversationID != "" {
		tx.Publish(live.Conversation(c.ConversationID))
	}
	if c.Held() || c.StandingID() != "" || c.Outcome == approval.Unknown || c.Failed() {
		tx.Publish(live.Inbox)
	}
}
