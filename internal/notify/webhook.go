package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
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

// webhookJob delivers one event of a call to one receiver.
type webhookJob struct {
	Receiver string      `json:"receiver"`
	News     engine.News `json:"news"`
	Event    string      `json:"event"`
}

func (webhookJob) Kind() string { return "webhook" }

func (j webhookJob) InsertOpts() river.InsertOpts {
	return jobs.Delivery(webhookQueue(j.Receiver))
}

func webhookQueue(receiver string) string { return "webhook_" + receiver }

// receiver is a URL with its keys. One that is listed twice, as while a key is
// replaced, has the keys and the events of both entries.
type receiver struct {
	endpoint
	keys   []*standardwebhooks.Webhook
	events []config.WebhookEvent
}

func (r *receiver) wants(event config.WebhookEvent) bool { return slices.Contains(r.events, event) }

// receivers are named by their URL's hash, which outlasts a new secret or a reordered file.
type receivers map[string]*receiver

func (rs receivers) wanting(event config.WebhookEvent) (ids []string) {
	for id, r := range rs {
		if r.wants(event) {
			ids = append(ids, id)
		}
	}
	return ids
}

func newReceivers(hooks []config.Webhook) (receivers, error) {
	receivers := receivers{}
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
		receivers[id].events = append(receivers[id].events, hook.Events...)
		receivers[id].secrets = append(receivers[id].secrets, strings.TrimPrefix(hook.Secret, "whsec_"))
	}
	return receivers, nil
}

// errUnwanted ends a delivery quietly.
var errUnwanted = approval.Errorf(approval.NotFound, "Its webhook no longer lists this type of event.")

// receiverOf returns where a delivery goes, or the error that keeps it for later or ends it.
func (n *notifier) receiverOf(ctx context.Context, id string, event config.WebhookEvent) (*receiver, error) {
	to := n.receivers[id]
	if to == nil {
		return nil, notConfigured()
	}
	if to.wants(event) {
		return to, nil
	}
	// Only the configuration in force may drop an event.
	if err := n.Replica.RequireCurrent(ctx, n.policy); err != nil {
		return nil, err
	}
	return nil, errUnwanted
}

type webhookBody struct {
	Type      config.WebhookEvent `json:"type"`
	Timestamp time.Time           `json:"timestamp"`
	Data      any                 `json:"data"`

	CallsOmitted int `json:"calls_omitted,omitempty"` // of a run that is too large
}

func (n *notifier) sendWebhook(ctx context.Context, job *river.Job[webhookJob]) error {
	kind := config.WebhookEvent(job.Args.News)
	to, err := n.receiverOf(ctx, job.Args.Receiver, kind)
	if err != nil {
		return err
	}
	event, err := n.event(ctx, job.Args.Event)
	if err != nil {
		return err
	}
	// A receiver is often the requester's own application.
	body := webhookBody{Type: kind, Timestamp: event.At, Data: event.Call.ForRequester()}
	return n.deliver(ctx, job.CreatedAt, to, "msg_"+job.Args.Event[:32], body)
}

// deliver signs and posts an event, unless its receiver has asked for a pause.
func (n *notifier) deliver(ctx context.Context, queuedAt time.Time, to *receiver, id string, event webhookBody) error {
	if free, err := n.DB.FreeAt(ctx, to.destination); err != nil {
		return err
	} else if wait := free.Sub(n.DB.Now()); wait > 0 {
		return n.afterPause(fmt.Errorf("not sent to %s, which asked for a pause until %s", to.url.Host, inUTC(free)), wait, queuedAt)
	}
	body, err := json.Marshal(event)
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	header, err := to.sign(id, body)
	if err != nil {
		return err
	}
	return n.post(ctx, queuedAt, to.endpoint, header, body)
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
