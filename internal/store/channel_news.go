package store

import (
	"context"
	"errors"
	"time"
)

// ChannelNews is one thing to post in a Slack channel. It is deleted once that is done.
type ChannelNews struct {
	Event      string // the key of the audit event that holds the call as it then was
	Channel    string
	CallID     string
	CreatedAt  time.Time
	Failed     bool      // a post has failed since it came
	TakenBy    int64     // the job that last tried to post it
	TakenUntil time.Time // zero unless that job is at it, or crashed
}

func channelNewsFields(n *ChannelNews) []any {
	return []any{&n.Event, &n.Channel, &n.CallID, micros{&n.CreatedAt}, &n.Failed, &n.TakenBy, micros{&n.TakenUntil}}
}

// InsertChannelNews adds news that no job has tried, unless its event is there already.
func (tx *Tx) InsertChannelNews(ctx context.Context, channel, event, callID string) error {
	// It goes behind all other news, though their transactions may have begun later than this one.
	return tx.exec(ctx, `
		INSERT INTO channel_news (event, channel, call_id, created_at) VALUES ($1, $2, $3,
			coalesce((SELECT max(created_at) + 1 FROM channel_news WHERE channel = $2 AND created_at >= $4), $4))
		ON CONFLICT (event) DO NOTHING`, event, channel, callID, at(tx.Now))
}

// HasFreshChannelNews reports whether a channel has news that has not failed.
func (q Queries) HasFreshChannelNews(ctx context.Context, channel string) (bool, error) {
	var event string
	err := q.get(ctx, &event, `SELECT event FROM channel_news WHERE channel = $1 AND NOT failed LIMIT 1`, channel)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// ChannelNews returns a channel's oldest.
func (q Queries) ChannelNews(ctx context.Context, channel string, limit int) ([]ChannelNews, error) {
	return all(ctx, q, channelNewsFields, `
		SELECT event, channel, call_id, created_at, failed, taken_by, taken_until
		FROM channel_news WHERE channel = $1 ORDER BY created_at LIMIT $2`, channel, limit)
}

// TakeChannelNews marks news as a job's until a time. A zero time lets go of it.
func (tx *Tx) TakeChannelNews(ctx context.Context, news []ChannelNews, job int64, until time.Time) error {
	return tx.execForNews(ctx, `UPDATE channel_news SET taken_by = $1, taken_until = $2`, params{job, at(until)}, news)
}

// DeleteChannelNews removes news that needs no more posting.
func (tx *Tx) DeleteChannelNews(ctx context.Context, news []ChannelNews) error {
	return tx.execForNews(ctx, `DELETE FROM channel_news`, nil, news)
}

func (tx *Tx) execForNews(ctx context.Context, statement string, args params, news []ChannelNews) error {
	if len(news) == 0 {
		return nil
	}
	statement += ` WHERE event IN (` + placeholders(len(args)+1, len(news)) + `)`
	for _, n := range news {
		args = append(args, n.Event)
	}
	return tx.exec(ctx, statement, args...)
}

// FailChannelNews leaves all of a channel's news to a retry, or to the post of its next news.
func (tx *Tx) FailChannelNews(ctx context.Context, channel string) error {
	return tx.exec(ctx, `UPDATE channel_news SET failed = TRUE WHERE channel = $1 AND NOT failed`, channel)
}

// DeleteFailedChannelNews gives up that from before a time.
func (tx *Tx) DeleteFailedChannelNews(ctx context.Context, before time.Time) error {
	return tx.exec(ctx, `DELETE FROM channel_news WHERE failed AND created_at < $1`, at(before))
}

// ForgetChannelNews deletes what was yet to be posted.
func (tx *Tx) ForgetChannelNews(ctx context.Context) error {
	return tx.exec(ctx, `DELETE FROM channel_news`)
}
