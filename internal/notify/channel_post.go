package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/jobs"
	"countersign/internal/slack"
	"countersign/internal/store"
)

const (
	// channelPace counts from the answer to a post, so that no delay on the way can bring two closer.
	channelPace = time.Second
	// postLease is how long a crash in the middle of a post holds up its channel.
	postLease = 3 * postTimeout
	// News is late once it has failed or is this old, and is then posted only if its call still waits.
	lateAfter = time.Minute
	// secondPause is the queue's pause after a second failure, during which the health page lists the job.
	secondPause = 30 * time.Second
)

// channelPostJob posts a channel's oldest news as one message, and leaves a job for the rest.
type channelPostJob struct {
	Channel string `json:"channel"`
}

func (channelPostJob) Kind() string                 { return "slack_post" }
func (channelPostJob) InsertOpts() river.InsertOpts { return jobs.Delivery(channelQueue) }

func (n *notifier) postToChannel(ctx context.Context, job *river.Job[channelPostJob]) error {
	news, err := n.takeTurn(ctx, job)
	if err != nil || len(news) == 0 {
		return err
	}
	request, done := withGrace(ctx)
	defer done()
	result := n.postNews(request, job, news)
	// What has gone must be struck off even during a shutdown, or it would go again.
	ctx = context.WithoutCancel(ctx)
	err = n.DB.Tx(ctx, func(tx *store.Tx) error { return endTurn(ctx, tx, job, news, result) })
	if result.failure != nil && news[0].Failed {
		// This news has failed under an earlier job, so it counts as a second failure. Otherwise
		// a steady flow of new jobs would keep an outage off the health page.
		result.failure = jobs.RetryAfter(result.failure, secondPause)
	}
	return errors.Join(result.failure, err)
}

// superseded reports whether a job that failed has nothing left to do, so that
// an outage leaves one job for a channel and not one for each call.
func superseded(news []store.ChannelNews, jobID int64) bool {
	return len(news) == 0 || news[0].TakenBy > jobID
}

// takeTurn returns the news that the job may post now, or none if it is superseded. It snoozes a job that must wait.
func (n *notifier) takeTurn(ctx context.Context, job *river.Job[channelPostJob]) (news []store.ChannelNews, err error) {
	channel, hasFailed := job.Args.Channel, len(job.Errors) > 0
	err = n.DB.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, channelName(channel)); err != nil {
			return err
		}
		if news, err = tx.ChannelNews(ctx, channel, slack.MaxEntries); err != nil || len(news) == 0 || hasFailed && superseded(news, job.ID) {
			news = nil
			return err
		}
		if news[0].TakenUntil.After(tx.Now) {
			return jobs.Snooze(channelPace)
		}
		if free, err := tx.FreeAt(ctx, channelName(channel)); err != nil {
			return err
		} else if free.After(tx.Now) {
			return jobs.Snooze(free.Sub(tx.Now))
		}
		if earlier := news[0].TakenBy; earlier != 0 && earlier != job.ID {
			if err := jobs.Forget(ctx, tx, earlier); err != nil {
				return err
			}
		}
		return tx.TakeChannelNews(ctx, news, job.ID, tx.Now.Add(postLease))
	})
	return news, err
}

func endTurn(ctx context.Context, tx *store.Tx, job *river.Job[channelPostJob], news []store.ChannelNews, result postResult) error {
	channel := job.Args.Channel
	if err := tx.Lock(ctx, channelName(channel)); err != nil {
		return err
	}
	if result.requested {
		if err := tx.HoldUntil(ctx, channelName(channel), tx.Now.Add(channelPace)); err != nil {
			return err
		}
	}
	for _, one := range result.redirected {
		tx.Enqueue(channelNewsJob{Event: one.Event, Late: true}, time.Time{})
	}
	if err := tx.DeleteChannelNews(ctx, slices.Concat(result.done, result.redirected)); err != nil {
		return err
	}
	if err := tx.TakeChannelNews(ctx, news, job.ID, time.Time{}); err != nil {
		return err
	}
	if jobs.Snoozed(result.failure) {
		return nil
	}
	if result.failure != nil {
		if err := tx.DeleteFailedChannelNews(ctx, tx.Now.Add(-keepFailed)); err != nil {
			return err
		}
		return tx.FailChannelNews(ctx, channel)
	}
	rest, err := tx.ChannelNews(ctx, channel, 1)
	if len(rest) > 0 {
		tx.Enqueue(job.Args, time.Time{})
	}
	return err
}
