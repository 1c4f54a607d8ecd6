package store

import (
	"context"
	"time"
)

// RunFinish is a run as it was when it completed or failed. It is deleted with the run.
type RunFinish struct {
	ID           string
	RunID        string
	At           time.Time
	Run          string // its JSON, as a webhook carries it
	CallsOmitted int
}

const runFinishColumns = `id, run_id, at, run, calls_omitted`

func runFinishFields(f *RunFinish) []any {
	return []any{&f.ID, &f.RunID, micros{&f.At}, &f.Run, &f.CallsOmitted}
}

// InsertRunFinish keeps a finish.
func (tx *Tx) InsertRunFinish(ctx context.Context, f RunFinish) error {
	fields := runFinishFields(&f)
	return tx.exec(ctx, `INSERT INTO run_finishes (`+runFinishColumns+`) VALUES (`+placeholders(1, len(fields))+`)`, fields...)
}

// RunFinish returns a finish, or ErrNotFound once it is erased or forgotten.
func (q Queries) RunFinish(ctx context.Context, id string) (RunFinish, error) {
	return one(ctx, q, runFinishFields, `SELECT `+runFinishColumns+` FROM run_finishes WHERE id = $1`, id)
}

// ForgetRunFinishes deletes the oldest of those from before a time, few enough to hold up no other writer.
func (tx *Tx) ForgetRunFinishes(ctx context.Context, before time.Time) error {
	return tx.exec(ctx, `DELETE FROM run_finishes WHERE id IN (SELECT id FROM run_finishes WHERE at < $1 ORDER BY at LIMIT 100)`, at(before))
}
