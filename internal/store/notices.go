package store

import (
	"context"
	"errors"
	"time"
)

// NoticeKind says why a user is told of something.
type NoticeKind string

// The kinds of notice.
const (
	NoticeWaiting  NoticeKind = "waiting"
	NoticeReminder NoticeKind = "reminder"
	NoticeDecided  NoticeKind = "decided"
	NoticeComment  NoticeKind = "comment"
	NoticeLoan     NoticeKind = "loan"
	NoticeStranded NoticeKind = "stranded"
)

// Notice is one thing to tell a user by email. It is gathered in a letter with
// their other news, and deleted once that is sent.
type Notice struct {
	Letter    string
	Email     string
	CallID    string // empty for a loan
	Event     string // the key of a loan's audit event
	Kind      NoticeKind
	CreatedAt time.Time
	SendBy    time.Time // however much more news keeps coming
}

const noticeColumns = `letter, email, call_id, event, kind, created_at, send_by`

func noticeFields(n *Notice) []any {
	return []any{&n.Letter, &n.Email, &n.CallID, &n.Event, &n.Kind, micros{&n.CreatedAt}, micros{&n.SendBy}}
}

// OpenLetter returns the letter that is gathering a user's notices, or "".
func (q Queries) OpenLetter(ctx context.Context, email string) (string, error) {
	var letter string
	err := q.get(ctx, &letter, `SELECT letter FROM notices WHERE email = $1 AND state = 'gathering' LIMIT 1`, email)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return letter, err
}

// InsertNotice adds a notice to an open or new letter.
func (tx *Tx) InsertNotice(ctx context.Context, n Notice) error {
	return tx.exec(ctx, `INSERT INTO notices (`+noticeColumns+`, state) VALUES ($1, $2, $3, $4, $5, $6, $7, 'gathering')`, noticeFields(&n)...)
}

// Notices returns those of a letter, oldest first.
func (q Queries) Notices(ctx context.Context, letter string) ([]Notice, error) {
	return all(ctx, q, noticeFields, `SELECT `+noticeColumns+` FROM notices WHERE letter = $1 ORDER BY created_at, call_id`, letter)
}

// CloseLetter takes a letter for sending. It also takes over the user's letters
// that failed, so that an outage ends in one message and not in a flood.
func (tx *Tx) CloseLetter(ctx context.Context, letter, email string) error {
	return tx.exec(ctx, `
		UPDATE notices SET letter = $1, state = 'sending' WHERE email = $2 AND (letter = $1 OR state = 'failed')`, letter, email)
}

// FailLetter leaves a letter's notices to its next attempt, or to the user's next letter.
func (tx *Tx) FailLetter(ctx context.Context, letter string) error {
	return tx.exec(ctx, `UPDATE notices SET state = 'failed' WHERE letter = $1`, letter)
}

// DeleteLetter removes a letter that needs no more sending.
func (tx *Tx) DeleteLetter(ctx context.Context, letter string) error {
	return tx.exec(ctx, `DELETE FROM notices WHERE letter = $1`, letter)
}

// DeleteFailedNotices gives up those from before a time.
func (tx *Tx) DeleteFailedNotices(ctx context.Context, before time.Time) error {
	return tx.exec(ctx, `DELETE FROM notices WHERE state = 'failed' AND created_at < $1`, at(before))
}
