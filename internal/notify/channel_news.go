package notify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// channelQueue serves all channels. Each has one post under way at most, so one that hangs takes one worker.
const channelQueue = "slack"

// channelNewsJob adds to a channel's news that a call waits, or was escalated.
type channelNewsJob struct {
	Event string `json:"event"`
	Late  bool   `json:"late,omitempty"` // it was meant for a URL that is no longer configured
}

func (channelNewsJob) Kind() string                 { return "slack" }
func (channelNewsJob) InsertOpts() river.InsertOpts { return jobs.Delivery(channelQueue) }

// channelOf returns the id of the channel that hears of a call, or "".
func (n *notifier) channelOf(c approval.Call) string {
	slack := n.policy.Config.Notify.Slack
	if slack == nil {
		return ""
	}
	if address := cmp.Or(slack.TeamURLs[c.Team], slack.WebhookURL); address != "" {
		return urlID(address)
	}
	return ""
}

// channelURL returns a channel's URL and the first setting that has it, or neither.
func (n *notifier) channelURL(channel string) (address, setting string) {
	slack := n.policy.Config.Notify.Slack
	if slack == nil {
		return "", ""
	}
	if urlID(slack.WebhookURL) == channel {
		return slack.WebhookURL, "notify.slack.webhook_url"
	}
	for _, team := range slices.Sorted(maps.Keys(slack.TeamURLs)) {
		if urlID(slack.TeamURLs[team]) == channel {
			return slack.TeamURLs[team], "notify.slack.webhook_urls." + team
		}
	}
	return "", ""
}

// channelName names a channel among the locks and the paces.
func channelName(channel string) string { return "channel " + channel }

// goesToChannel reports whether the news is posted. A call that was escalated as soon as it was held gets only the escalation's post.
func (n *notifier) goesToChannel(ctx context.Context, news engine.News, event approval.Event) (bool, error) {
	switch {
	case n.channelOf(*event.Call) == "":
		return false, nil
	case news != engine.NewsPending:
		return news == engine.NewsEscalated, nil
	}
	now, err := n.call(ctx, event.Call.ID)
	return !now.EscalatedAt.Equal(event.At), err
}

// queueForChannel stores the news, and queues a post unless the channel has fresh news. That has a job already, which will post this too.
func (n *notifier) queueForChannel(ctx context.Context, job *river.Job[channelNewsJob]) error {
	event, err := n.event(ctx, job.Args.Event)
	if err != nil {
		return err
	}
	if job.Attempt > 1 || job.Args.Late {
		if now, err := n.call(ctx, event.Call.ID); err != nil || !n.stillWaits(now) {
			return err
		}
	}
	channel := n.channelOf(*event.Call)
	if channel == "" {
		return notConfigured()
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, channelName(channel)); err != nil {
			return err
		}
		if coming, err := tx.HasFreshChannelNews(ctx, channel); err != nil {
			return err
		} else if !coming {
			tx.Enqueue(channelPostJob{channel}, time.Time{})
		}
		return tx.InsertChannelNews(ctx, channel, job.Args.Event, event.Call.ID)
	})
}
