package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/slack"
	"countersign/internal/store"
)

// postResult is what became of the news of one turn. What it does not name waits for another.
type postResult struct {
	done       []store.ChannelNews // posted, or no longer worth it
	redirected []store.ChannelNews // since the channel's URL was replaced or removed
	requested  bool
	failure    error
}

func (n *notifier) postNews(ctx context.Context, job *river.Job[channelPostJob], news []store.ChannelNews) postResult {
	address, setting := n.channelURL(job.Args.Channel)
	if address == "" {
		return postResult{redirected: news}
	}
	var result postResult
	var entries []slack.Entry
	var told []store.ChannelNews // in step with entries
	for i, one := range news {
		if slices.ContainsFunc(news[i+1:], func(later store.ChannelNews) bool { return later.CallID == one.CallID }) {
			result.done = append(result.done, one)
			continue
		}
		switch it, err := n.channelItem(ctx, one); {
		case err != nil && !errors.Is(err, errErased):
			return postResult{failure: err}
		case it == nil:
			result.done = append(result.done, one)
		default:
			entries, told = append(entries, entryOf(*it)), append(told, one)
		}
	}
	if len(entries) == 0 {
		return result
	}
	count, err := n.sendPost(ctx, job, address, entries)
	if _, refused := errors.AsType[badContent](err); refused { // one call's text must not silence the channel
		time.Sleep(channelPace)
		count, err = n.sendPost(ctx, job, address, onlyLinks(entries))
	}
	result.requested = true
	if err != nil {
		result.failure = fmt.Errorf("%w (%s)", err, setting)
		return result
	}
	result.done = slices.Concat(result.done, told[:count])
	return result
}

// sendPost returns how many of the entries it had room for.
func (n *notifier) sendPost(ctx context.Context, job *river.Job[channelPostJob], address string, entries []slack.Entry) (int, error) {
	to, err := parseEndpoint(channelName(job.Args.Channel), address)
	if err != nil {
		return 0, err
	}
	post, count := slack.NewChannelPost(entries, n.policy.Config.BaseURL+"/inbox")
	body, err := json.Marshal(post)
	if err != nil {
		return 0, fmt.Errorf("encode the post: %w", err)
	}
	return count, n.post(ctx, job.CreatedAt, to, http.Header{}, body)
}
