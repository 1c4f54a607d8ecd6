package notify

import (
	"context"

	"countersign/internal/slack"
	"countersign/internal/store"
)

// channelItem puts news into words. It returns nil if the news is late and the call no longer waits.
func (n *notifier) channelItem(ctx context.Context, news store.ChannelNews) (*item, error) {
	event, err := n.event(ctx, news.Event)
	if err != nil {
		return nil, err
	}
	now, err := n.call(ctx, news.CallID)
	if late := news.Failed || n.DB.Now().Sub(news.CreatedAt) > lateAfter; err != nil || late && !n.stillWaits(now) {
		return nil, err
	}
	it := n.waitingItem(*event.Call)
	if n.policy.Rules.PageOnly(*event.Call) || n.policy.Rules.PageOnly(now) {
		it.Title, it.Details = n.toolTitle(now), nil
	}
	return &it, nil
}

// entryOf returns a waiting call for a post. Among other calls it shows only its first detail, the requester.
func entryOf(it item) slack.Entry {
	e := slack.Entry{Headline: it.Headline(), Details: it.slackFields(), Brief: it.Headline(), Link: it.Link}
	if len(it.Details) > 0 {
		e.Brief += "\n" + it.Details[0].Label + ": " + oneLine(it.Details[0].Value, maxTitle)
	}
	return e
}

// onlyLinks leaves no text from outside.
func onlyLinks(entries []slack.Entry) (links []slack.Entry) {
	const headline = "A call waits for a decision"
	for _, e := range entries {
		links = append(links, slack.Entry{Headline: headline, Brief: headline, Link: e.Link})
	}
	return links
}
