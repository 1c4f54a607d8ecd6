package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/riverqueue/river"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/jobs"
)

// webhookJob delivers one event to one receiver.
type webhookJob struct {
	Receiver string      `json:"receiver"`
	News     engine.News `json:"news"`
	Event    string      `json:"event"`
}

func (webhookJob) Kind() string { return "webhook" }

func (j webhookJob) InsertOpts() river.InsertOpts {
	return jobs.Delivery(webhookQueue(j.Receiver))
}

func goesToWebhooks(news engine.News) bool {
	return news == engine.NewsPending || news == engine.NewsDecided || news == engine.NewsFinished
}

func webhookQueue(receiver string) string { return "webhook_" + receiver }

// receiver is a URL with its keys. One that is listed twice has two, as while a key is replaced.
type receiver struct {
	url  *url.URL
	keys []*standardwebhooks.Webhook
}

// newReceivers names each by its URL's hash, which outlasts a new secret or a reordered file.
func newReceivers(hooks []config.Webhook) (map[string]*receiver, error) {
	receivers := map[string]*receiver{}
	for _, hook := range hooks {
		to, err := url.Parse(hook.URL)
		if err != nil {
			return nil, hidden(err, hook.URL)
		}
		key, err := standardwebhooks.NewWebhook(hook.Secret)
		if err != nil {
			return nil, err
		}
		id := approval.Hash(hook.URL)[:16]
		if receivers[id] == nil {
			receivers[id] = &receiver{url: to}
		}
		receivers[id].keys = append(receivers[id].keys, key)
	}
	return receivers, nil
}

type webhookBody struct {
	Type      engine.News   `json:"type"`
	Timestamp time.Time     `json:"timestamp"`
	Data      approval.Call `json:"data"`
}

func (n *notifier) sendWebhook(ctx context.Context, job *river.Job[webhookJob]) error {
	to := n.receivers[job.Args.Receiver]
	if to == nil {
		return notConfigured()
	}
	event, err := n.event(ctx, job.Args.Event)
	if err != nil {
		return err
	}
	// A receiver is often the requester's own application.
	body, err := json.Marshal(webhookBody{job.Args.News, event.At, event.Call.ForRequester()})
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	return to.send(ctx, "msg_"+job.Args.Event[:32], body)
}

func (r *receiver) send(ctx context.Context, id string, body []byte) (err error) {
	now := time.Now()
	signatures := make([]string, len(r.keys))
	for i, key := range r.keys {
		if signatures[i], err = key.Sign(id, now, body); err != nil {
			return fmt.Errorf("sign the event: %w", err)
		}
	}
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return post(ctx, r.url, header, body)
}
