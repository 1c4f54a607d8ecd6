package store

import (
	"context"
	"time"
)

// SlackMessage is a recipient's direct message about a call.
type SlackMessage struct {
	CallID, Email string
	Member        string // who had the email in Slack
	Channel, TS   string
	Digest        string    // of what it shows
	AsOf          time.Time // when it was first sent, it told of everything until then
}

const slackMessageColumns = `call_id, email, member, channel, ts, digest, as_of`

func slackMessageFields(m *SlackMessage) []any {
	return []any{&m.CallID, &m.Email, &m.Member, &m.Channel, &m.TS, &m.Digest, micros{&m.AsOf}}
}

// SlackMessage returns one that was sent.
func (q Queries) SlackMessage(ctx context.Context, callID, email string) (SlackMessage, error) {
	return one(ctx, q, slackMessageFields, `SELECT `+slackMessageColumns+` FROM slack_messages WHERE call_id = $1 AND email = $2`, callID, email)
}

// SlackReaders returns who has a message about a call, or may be getting one at this moment.
func (q Queries) SlackReaders(ctx context.Context, callID string) (emails []string, err error) {
	err = q.list(ctx, &emails, `
		SELECT email FROM slack_messages WHERE call_id = $1 UNION SELECT email FROM slack_tasks WHERE call_id = $1 AND kind <> 'update'`, callID)
	return emails, err
}

// PutSlackMessage records a new message, or what one shows now.
func (tx *Tx) PutSlackMessage(ctx context.Context, m SlackMessage) error {
	return tx.exec(ctx, `
		INSERT INTO slack_messages (`+slackMessageColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (call_id, email) DO UPDATE SET digest = excluded.digest`,
		slackMessageFields(&m)...)
}

// DeleteSlackMessage forgets one that is not to change again.
func (tx *Tx) DeleteSlackMessage(ctx context.Context, callID, email string) error {
	return tx.exec(ctx, `DELETE FROM slack_messages WHERE call_id = $1 AND email = $2`, callID, email)
}
