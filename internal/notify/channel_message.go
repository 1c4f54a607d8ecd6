package notify

import (
	"context"
	"fmt"
	"strings"

	"countersign/internal/store"
)

// Slack takes 50 blocks, of which one is our heading, and refuses about 13,000 characters in all of them.
const (
	maxMerged      = 49
	maxMergedBytes = 12_000
	blockOverhead  = 100 // the JSON around a call's two texts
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
		it.Title, it.Details = line(n.policy.ToolTitle(now.Tool), maxTitle), nil
	}
	return &it, nil
}

type slackPost struct {
	Text        string       `json:"text"` // what a phone's notification shows
	Markup      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type   string      `json:"type"`
	Text   slackText   `json:"text"`
	Fields []slackText `json:"fields,omitempty"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// slackEscaper covers the characters of mentions and links.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackPlain(text string) slackText { return slackText{"plain_text", slackEscaper.Replace(text)} }

// slackLink is a post's only markup. It is not a button, whose clicks Slack expects an app to answer.
func slackLink(it item) slackText { return slackText{"mrkdwn", "*<" + it.Link + "|Open the call>*"} }

// channelMessage returns a post of the first items, and how many of them it has room for.
func (n *notifier) channelMessage(items []item) (slackPost, int) {
	var blocks []slackBlock
	size := 0
	for _, it := range items {
		about, link := slackPlain(summaryOf(it)), slackLink(it)
		if size += len(about.Text) + len(link.Text) + blockOverhead; size > maxMergedBytes {
			break
		}
		blocks = append(blocks, slackBlock{Type: "section", Text: about, Fields: []slackText{link}})
	}
	if len(blocks) < 2 {
		return slackPostOf(items[0]), 1
	}
	heading := fmt.Sprintf("%d calls wait for a decision", len(blocks))
	return slackPost{
		Text:   heading + " " + n.policy.Config.BaseURL + "/inbox",
		Blocks: append([]slackBlock{{Type: "section", Text: slackPlain(heading)}}, blocks...),
	}, len(blocks)
}

// summaryOf has the first of a waiting call's details, which is its requester.
func summaryOf(it item) string {
	if len(it.Details) == 0 {
		return it.Headline()
	}
	return it.Headline() + "\n" + it.Details[0].Label + ": " + line(it.Details[0].Value, maxTitle)
}

func slackPostOf(it item) slackPost {
	about := slackBlock{Type: "section", Text: slackPlain(it.Headline())}
	for _, d := range it.Details {
		about.Fields = append(about.Fields, slackPlain(d.Label+": "+d.Value))
	}
	link := slackBlock{Type: "section", Text: slackLink(it)}
	return slackPost{Text: slackEscaper.Replace(it.Headline()) + " " + it.Link, Blocks: []slackBlock{about, link}}
}
