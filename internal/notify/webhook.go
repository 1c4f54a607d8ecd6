package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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
	endpoint
	keys []*standardwebhooks.Webhook
}

// newReceivers names each by its URL's hash, which outlasts a new secret or a reordered file.
func newReceivers(hooks []config.Webhook) (map[string]*receiver, error) {
	receivers := map[string]*receiver{}
	for _, hook := range hooks {
		id := urlID(hook.URL)
		to, err := parseEndpoint(webhookQueue(id), hook.URL)
		if err != nil {
			return nil, err
		}
		key, err := standardwebhooks.NewWebhook(hook.Secret)
		if err != nil {
			return nil, err
		}
		if receivers[id] == nil {
			receivers[id] = &receiver{endpoint: to}
		}
		receivers[id].keys = append(receivers[id].keys, key)
		receivers[id].secrets = append(receivers[id].secrets, strings.TrimPrefix(hook.Secret, "whsec_"))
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
	if free, err := n.DB.FreeAt(ctx, to.destination); err != nil {
		return err
	} else if wait := free.Sub(n.DB.Now()); wait > 0 {
		return n.afterPause(fmt.Errorf("not sent to %s, which asked for a pause until %s", to.url.Host, inUTC(free)), wait, job.CreatedAt)
	}
	// A receiver is often the requester's own application.
	body, err := json.Marshal(webhookBody{job.Args.News, event.At, event.Call.ForRequester()})
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	header, err := to.sign("msg_"+job.Args.Event[:32], body)
	if err != nil {
		return err
	}
	return n.post(ctx, job.CreatedAt, to.endpoint, header, body)
}

func (r *receiver) sign(id string, body []byte) (header http.Header, err error) {
	now := time.Now()
	signatures := make([]string, len(r.keys))
	for i, key := range r.keys {
		if signatures[i], err = key.Sign(id, now, body); err != nil {
			return nil, fmt.Errorf("sign the event: %w", err)
		}
	}
	header = http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return header, nil
}
