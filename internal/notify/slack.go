package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/jobs"
)

const slackQueue = "slack"

// slackJob posts that a call waits, or was escalated.
type slackJob struct {
	Event string `json:"event"`
}

func (slackJob) Kind() string                 { return "slack" }
func (slackJob) InsertOpts() river.InsertOpts { return jobs.Delivery(slackQueue) }

// goesToSlack leaves a call that was escalated as soon as it was held to the post about that.
func (n *notifier) goesToSlack(ctx context.Context, news engine.News, event approval.Event) (bool, error) {
	switch {
	case n.policy.Config.Notify.Slack == nil || n.policy.Config.Notify.Slack.WebhookURL == "":
		return false, nil
	case news != engine.NewsPending:
		return news == engine.NewsEscalated, nil
	}
	now, err := n.call(ctx, event.Call.ID)
	return !now.EscalatedAt.Equal(event.At), err
}

func (n *notifier) postToSlack(ctx context.Context, job *river.Job[slackJob]) error {
	if n.policy.Config.Notify.Slack == nil {
		return notConfigured()
	}
	event, err := n.event(ctx, job.Args.Event)
	if err != nil {
		return err
	}
	if job.Attempt > 1 {
		// After an outage, spare the channel what has been decided since.
		if now, err := n.call(ctx, event.Call.ID); err != nil || !n.stillWaits(now) {
			return err
		}
	}
	body, err := json.Marshal(slackPostOf(n.waitingItem(*event.Call)))
	if err != nil {
		return fmt.Errorf("encode the post: %w", err)
	}
	address := n.policy.Config.Notify.Slack.WebhookURL
	to, err := url.Parse(address)
	if err != nil {
		return hidden(err, address)
	}
	return post(ctx, to, http.Header{}, body)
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

// slackPostOf has markup only in the link, which is ours. It is not a button,
// whose clicks Slack expects an app to answer.
func slackPostOf(it item) slackPost {
	about := slackBlock{Type: "section", Text: slackPlain(it.Headline())}
	for _, d := range it.Details {
		about.Fields = append(about.Fields, slackPlain(d.Label+": "+d.Value))
	}
	link := slackBlock{Type: "section", Text: slackText{"mrkdwn", "*<" + it.Link + "|Open the call>*"}}
	return slackPost{Text: slackEscaper.Replace(it.Headline()) + " " + it.Link, Blocks: []slackBlock{about, link}}
}
