package store

import (
	"context"
)

// RestoreState says whether a database is a copy that is yet to be made safe.
type RestoreState string

// The states.
const (
	NotRestored    RestoreState = ""
	RestoreNeeded  RestoreState = "needed"  // a copy made by Backup
	RestoreStarted RestoreState = "started" // left when every call and run has been seen to
)

const restoreSetting = "restore"

// RestoreState returns the database's state.
func (q Queries) RestoreState(ctx context.Context) (RestoreState, error) {
	state, err := q.Setting(ctx, restoreSetting)
	return RestoreState(state), err
}

// SetRestoreState replaces it.
func (tx *Tx) SetRestoreState(ctx context.Context, state RestoreState) error {
	return tx.SetSetting(ctx, restoreSetting, string(state))
}

// MarkRunsRestored flags every run that can still make a call.
func (tx *Tx) MarkRunsRestored(ctx context.Context) error {
	return tx.exec(ctx, `UPDATE runs SET restored = TRUE WHERE status IN ('queued', 'running', 'paused', 'failed')`)
}

// AlignPauses gives each paused run the deadline of its pending calls.
func (tx *Tx) AlignPauses(ctx context.Context) error {
	return tx.exec(ctx, `
		UPDATE runs SET expires_at = (
			SELECT min(expires_at) FROM calls
			WHERE conversation_id <> '' AND conversation_id = runs.conversation_id AND step = runs.open_step AND decision = 'pending')
		WHERE status = 'paused'`)
}

// ForgetNotices deletes what users were yet to be told.
func (tx *Tx) ForgetNotices(ctx context.Context) error { return tx.exec(ctx, `DELETE FROM notices`) }

// CheckpointQueuedAt starts the name of the setting that says when a receiver was last sent the log's checkpoint.
const CheckpointQueuedAt = "checkpoint_queued_at "

// ForgetCheckpointsQueued makes every receiver's next checkpoint due.
func (tx *Tx) ForgetCheckpointsQueued(ctx context.Context) error {
	return tx.exec(ctx, `DELETE FROM settings WHERE name LIKE $1`, CheckpointQueuedAt+"%")
}

// UnfinishedCalls returns, in order, the ids after the given one of calls that wait or run.
func (q Queries) UnfinishedCalls(ctx context.Context, after string, limit int) ([]string, error) {
	return all(ctx, q, func(id *string) []any { return []any{id} },
		`SELECT id FROM calls WHERE outcome IN ('waiting', 'running') AND id > $1 ORDER BY id LIMIT $2`, after, limit)
}

// ConversationsAtWork returns the ids of those with a run that is queued or running.
func (q Queries) ConversationsAtWork(ctx context.Context) ([]string, error) {
	return all(ctx, q, func(id *string) []any { return []any{id} },
		`SELECT DISTINCT conversation_id FROM runs WHERE status IN ('queued', 'running')`)
}
