package config

import (
	"encoding/base64"
	"slices"
	"strings"
)

// WebhookEvent is a type of event that a receiver can ask for.
type WebhookEvent string

// The types.
const (
	CallPending   WebhookEvent = "call.pending"
	CallDecided   WebhookEvent = "call.decided"
	CallFinished  WebhookEvent = "call.finished"
	CallBlocked   WebhookEvent = "call.blocked"
	CallEscalated WebhookEvent = "call.escalated"
	CallCommented WebhookEvent = "call.commented"
	RunFinished   WebhookEvent = "run.finished"
	LogCheckpoint WebhookEvent = "log.checkpoint"
)

// defaultEvents is sorted, as Webhook.Events is.
func defaultEvents() []WebhookEvent { return []WebhookEvent{CallDecided, CallFinished, CallPending} }

// Webhook is a receiver of Standard Webhooks.
type Webhook struct {
	URL    string
	Secret string
	Events []WebhookEvent // sorted, each once
}

// HasDefaultEvents reports whether the receiver gets what it would without the key events.
func (w Webhook) HasDefaultEvents() bool { return slices.Equal(w.Events, defaultEvents()) }

// Wants reports whether any receiver asks for a type of event.
func (n Notify) Wants(event WebhookEvent) bool {
	return slices.ContainsFunc(n.Webhooks, func(w Webhook) bool { return slices.Contains(w.Events, event) })
}

func readWebhook(v value) Webhook {
	o := v.object()
	defer o.close()
	return Webhook{
		URL:    o.get("url").required("where to send events").url(),
		Secret: o.get("secret").required("the signing key, as whsec_...").webhookSecret(),
		Events: readWebhookEvents(o.get("events")),
	}
}

func readWebhookEvents(v value) []WebhookEvent {
	if v.filled("to get call.pending, call.decided and call.finished").blank() {
		return defaultEvents()
	}
	events := list(v, value.webhookEvent)
	slices.Sort(events)
	return slices.Compact(events)
}

func (v value) webhookEvent() WebhookEvent {
	if v.required("a type of event, such as call.pending").blank() {
		return ""
	}
	return WebhookEvent(v.choice("",
		string(CallPending), string(CallDecided), string(CallFinished), string(CallBlocked),
		string(CallEscalated), string(CallCommented), string(RunFinished), string(LogCheckpoint)))
}

// leastWebhookKey is the bytes that Standard Webhooks asks for. A shorter key is only warned of, since it may be in use.
const leastWebhookKey = 24

func (c *Config) webhookWarnings() (warnings Problems) {
	eventsOf := map[string][]WebhookEvent{} // by URL, as first listed
	for i, hook := range c.Notify.Webhooks {
		path := index("notify.webhooks", i)
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(hook.Secret, "whsec_"))
		if err == nil && len(key) < leastWebhookKey {
			warnings = append(warnings, c.Problem(join(path, "secret"),
				"is shorter than %d bytes, and could be guessed; make one with: echo whsec_$(openssl rand -base64 32)", leastWebhookKey))
		}
		if first, listed := eventsOf[hook.URL]; !listed {
			eventsOf[hook.URL] = hook.Events
		} else if !slices.Equal(first, hook.Events) {
			warnings = append(warnings, c.Problem(path,
				"has the URL of an earlier entry but other events, so that URL gets the events of both; give them the same list"))
		}
	}
	return warnings
}
