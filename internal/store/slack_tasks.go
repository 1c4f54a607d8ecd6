package store

import (
	"context"
	"time"
)

// SlackTaskKind says what a reviewer is to learn of a call in Slack.
type SlackTaskKind string

// The kinds of task. All but the first send the message if there is none yet.
const (
	SlackUpdate    SlackTaskKind = "update"
	SlackWaiting   SlackTaskKind = "waiting"
	SlackEdited    SlackTaskKind = "edited"
	SlackEscalated SlackTaskKind = "escalated"
	SlackAnswered  SlackTaskKind = "answered"
	SlackReminder  SlackTaskKind = "reminder"
)

// SlackTask is one thing to do to a recipient's message about a call. It is deleted once that is done.
type SlackTask struct {
	ID     int64
	Email  string
	CallID string
	Kind   SlackTaskKind
	At     time.Time // of the news
}

// InsertSlackTask adds a task after the recipient's others.
func (tx *Tx) InsertSlackTask(ctx context.Context, t SlackTask) error {
	return tx.exec(ctx, `INSERT INTO slack_tasks (email, call_id, kind, at) VALUES ($1, $2, $3, $4)`, t.Email, t.CallID, t.Kind, at(t.At))
}

func slackTaskFields(t *SlackTask) []any {
	return []any{&t.ID, &t.Email, &t.CallID, &t.Kind, micros{&t.At}}
}

// NextSlackUpdate returns a recipient's first task of that kind.
func (q Queries) NextSlackUpdate(ctx context.Context, email string) (SlackTask, error) {
	return one(ctx, q, slackTaskFields, nextSlackTask, email, true)
}

// NextSlackPost returns a recipient's first task of any other kind.
func (q Queries) NextSlackPost(ctx context.Context, email string) (SlackTask, error) {
	return one(ctx, q, slackTaskFields, nextSlackTask, email, false)
}

const nextSlackTask = `SELECT id, email, call_id, kind, at FROM slack_tasks WHERE email = $1 AND (kind = 'update') = $2 ORDER BY id LIMIT 1`

// DeleteSlackTask removes one that is done, or never can be.
func (tx *Tx) DeleteSlackTask(ctx context.Context, id int64) error {
	return tx.exec(ctx, `DELETE FROM slack_tasks WHERE id = $1`, id)
}

// CountSlackTasks returns how many wait.
func (q Queries) CountSlackTasks(ctx context.Context) (n int, err error) {
	err = q.get(ctx, &n, `SELECT count(*) FROM slack_tasks`)
	return n, err
}

// ForgetSlackTasks is for a restored database, whose jobs for them are dropped. Its messages stay known.
func (tx *Tx) ForgetSlackTasks(ctx context.Context) error {
	if err := tx.exec(ctx, `DELETE FROM slack_tasks`); err != nil {
		return err
	}
	return tx.exec(ctx, `DELETE FROM slack_recipients`)
}
