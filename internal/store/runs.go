package store

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// A run's columns: those set once, then those that change.
const (
	runFixed = `id, conversation_id, agent, requester, via, created_at, resumed_from, choice_mode, choice_tool, profile`
	runState = `status, text, error, model, setup, steps, open_step, expires_at, continued_by, input_tokens, output_tokens, choice_ignored,
		cost, retries, restored`
	runColumns = runFixed + `, ` + runState
)

func runFields(r *approval.Run) []any {
	return append([]any{&r.ID, &r.ConversationID, &r.Agent, &r.Requester, &r.Via, micros{&r.CreatedAt}, &r.ResumedFrom,
		&r.ToolChoice.Mode, &r.ToolChoice.Tool, asJSON{&r.Profile}}, runStateFields(r)...)
}

func runStateFields(r *approval.Run) []any {
	return []any{&r.Status, &r.Text, &r.Error, &r.Model, &r.Setup, &r.Steps, &r.OpenStep, micros{&r.ExpiresAt},
		&r.ContinuedBy, &r.Usage.InputTokens, &r.Usage.OutputTokens, &r.ChoiceIgnored, &r.Usage.Cost, &r.Retries, &r.Restored}
}

// Run returns a run without its calls.
func (q Queries) Run(ctx context.Context, id string) (approval.Run, error) {
	return one(ctx, q, runFields, `SELECT `+runColumns+` FROM runs WHERE id = $1`, id)
}

// openIn repeats the condition of the index runs_open.
const openIn = `conversation_id = $1 AND (status IN ('queued', 'running', 'paused') OR (status = 'dismissed' AND open_step > 0))`

// OpenRuns returns, in order, the runs of a conversation that are at work, are
// paused, or were dismissed without the model having heard of it.
func (q Queries) OpenRuns(ctx context.Context, conversationID string) ([]approval.Run, error) {
	return all(ctx, q, runFields, `SELECT `+runColumns+` FROM runs WHERE `+openIn+` ORDER BY seq`, conversationID)
}

// LatestProfile returns the profile that a conversation's latest message came with.
func (q Queries) LatestProfile(ctx context.Context, conversationID string) (approval.Profile, error) {
	return one(ctx, q, func(p *approval.Profile) []any { return []any{asJSON{p}} },
		`SELECT profile FROM runs WHERE conversation_id = $1 AND resumed_from = '' ORDER BY seq DESC LIMIT 1`, conversationID)
}

// InsertRun adds a run to a locked conversation.
func (tx *Tx) InsertRun(ctx context.Context, r approval.Run) error {
	tx.Publish(live.Conversation(r.ConversationID))
	fields := runFields(&r)
	return tx.later(ctx, "runs", `
		INSERT INTO runs (changed, seq, `+runColumns+`)
		VALUES (`+lastChange("runs", "$2")+` + 1, (SELECT coalesce(max(seq), 0) + 1 FROM runs WHERE conversation_id = $2), `+placeholders(1, len(fields))+`)`,
		fields...)
}

// UpdateRun stores a changed run, provided that it still has the status was.
func (tx *Tx) UpdateRun(ctx context.Context, r approval.Run, was approval.RunStatus) error {
	tx.Publish(live.Conversation(r.ConversationID))
	if r.Status != was {
		tx.Publish(live.Run(r.ID))
	}
	args := params{r.ID, was, r.ConversationID}
	state := args.row(runStateFields(&r)...)
	return tx.laterIf(ctx, "runs", `
		UPDATE runs SET (`+runState+`) = `+state+`, changed = `+lastChange("runs", "$3")+` + 1 WHERE id = $1 AND status = $2`, args...)
}

// Partial indexes are chosen by the text of their condition, so queries repeat it.
const atWorkFor = `status IN ('queued', 'running') AND requester = $1`

// CountAtWork counts a requester's runs that are queued or running, but no further than limit.
func (q Queries) CountAtWork(ctx context.Context, requester string, limit int) (n int, err error) {
	err = q.reading("runs").get(ctx, &n, `SELECT count(*) FROM (SELECT 1 FROM runs WHERE `+atWorkFor+` LIMIT $2) counted`, requester, limit)
	return n, err
}

// NextQueued returns the requester's oldest run that waits only for them to have
// fewer than limit running, if they now have. A limit of 0 is none.
func (q Queries) NextQueued(ctx context.Context, requester string, limit int) (approval.Run, error) {
	return one(ctx, q, runFields, `
		SELECT `+runColumns+` FROM runs queued
		WHERE `+atWorkFor+` AND status = 'queued'
			AND ($2 = 0 OR (SELECT count(*) FROM runs WHERE `+atWorkFor+` AND status = 'running') < $2)
			AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation_id = queued.conversation_id
				AND status IN ('queued', 'running') AND (status = 'running' OR seq < queued.seq))
		ORDER BY created_at LIMIT 1`, requester, limit)
}
