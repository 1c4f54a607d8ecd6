package store

import (
	"context"
	"time"
)

// SlackRecipient is a reviewer as Slack last knew them, and how sending to them goes.
type SlackRecipient struct {
	Email      string
	Member     string // Slack's id; empty if it has none
	LookedUpAt time.Time
	Failures   int // in a row
	Error      string
	FailedAt   time.Time
}

const recipientColumns = `email, member, looked_up_at, failures, error, failed_at`

func recipientFields(r *SlackRecipient) []any {
	return []any{&r.Email, &r.Member, micros{&r.LookedUpAt}, &r.Failures, &r.Error, micros{&r.FailedAt}}
}

// BeginSlackRound gives a locked recipient's tasks to a round, and reports false if another has them.
func (tx *Tx) BeginSlackRound(ctx context.Context, email, round string) (bool, error) {
	n, err := tx.affect(ctx, `
		INSERT INTO slack_recipients (email, round) VALUES ($1, $2)
		ON CONFLICT (email) DO UPDATE SET round = excluded.round WHERE slack_recipients.round IS NULL`, email, round)
	return n > 0, err
}

// EndSlackRound ends a locked recipient's round, and reports false if it still has tasks.
func (tx *Tx) EndSlackRound(ctx context.Context, email string) (bool, error) {
	n, err := tx.affect(ctx, `
		UPDATE slack_recipients SET round = NULL WHERE email = $1 AND NOT EXISTS (SELECT 1 FROM slack_tasks WHERE email = $1)`, email)
	return n > 0, err
}

// SlackRecipientOf returns whose round it is, unless that has ended.
func (q Queries) SlackRecipientOf(ctx context.Context, round string) (SlackRecipient, error) {
	return one(ctx, q, recipientFields, `SELECT `+recipientColumns+` FROM slack_recipients WHERE round = $1`, round)
}

// UpdateSlackRecipient leaves their round as it is.
func (tx *Tx) UpdateSlackRecipient(ctx context.Context, r SlackRecipient) error {
	return tx.exec(ctx, `
		UPDATE slack_recipients SET member = $2, looked_up_at = $3, failures = $4, error = $5, failed_at = $6 WHERE email = $1`, recipientFields(&r)...)
}

// FailingSlackRecipients returns the enabled users who want messages and whose last one failed, if that was after a time.
func (q Queries) FailingSlackRecipients(ctx context.Context, since time.Time) ([]SlackRecipient, error) {
	return all(ctx, q, recipientFields, `
		SELECT `+recipientColumns+` FROM slack_recipients
		WHERE failures > 0 AND failed_at > $1 AND email IN (SELECT email FROM users WHERE NOT disabled AND NOT slack_off) ORDER BY email`, at(since))
}
