package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// eventsInStatement is small because SQLite's driver binds arguments in quadratic time.
const eventsInStatement = 16

// eventRow is an event on its way into the log.
type eventRow = approval.Record

// Log adds an event to the audit log, with the transaction's time. It returns
// the key that EventContent takes.
func (tx *Tx) Log(e approval.Event) (string, error) {
	e.At = tx.Now
	if e.Call != nil {
		e.Call = new(e.Call.Logged())
	}
	body, err := e.Text()
	if err != nil {
		return "", fmt.Errorf("encode event %s: %w", e.Type, err)
	}
	r := approval.Record{Envelope: e.Envelope(), Salt: rand.Text(), Body: approval.Clean(body)}
	r.ContentSHA256 = approval.Hash(r.Salt, r.Body)
	tx.events = append(tx.events, r)
	return fmt.Sprintf("%d.%s", r.At.UnixMicro(), r.ContentSHA256), nil
}

func (tx *Tx) writeEvents(ctx context.Context) error {
	for batch := range slices.Chunk(tx.events, eventsInStatement) {
		var envelopeArgs, contentArgs params
		var envelopes, contents []string
		for _, r := range batch {
			envelopes = append(envelopes, envelopeArgs.row(
				r.Type, at(r.At), r.CallID, r.Agent, r.Tool, r.Rule, r.Decision, r.Outcome, r.Reviewer, r.ContentSHA256))
			contents = append(contents, contentArgs.row(at(r.At), r.ContentSHA256, r.Salt, r.Body))
		}
		if err := tx.later(ctx, "audit_contents", `
			INSERT INTO audit_contents (logged_at, sha256, salt, body) VALUES `+strings.Join(contents, ", "), contentArgs...); err != nil {
			return err
		}
		if err := tx.later(ctx, "audit_events", `
			INSERT INTO audit_events (type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256)
			VALUES `+strings.Join(envelopes, ", "), envelopeArgs...); err != nil {
			return err
		}
	}
	tx.events = nil
	return nil
}

// EventContent returns the event that Log kept under the key, or ErrNotFound
// once it is erased.
func (q Queries) EventContent(ctx context.Context, key string) (approval.Event, error) {
	var loggedAt int64
	var sha256 string
	if _, err := fmt.Sscanf(key, "%d.%s", &loggedAt, &sha256); err != nil {
		return approval.Event{}, fmt.Errorf("event key %q: %w", key, err)
	}
	return one(ctx, q, func(e *approval.Event) []any { return []any{asJSON{e}} },
		`SELECT body FROM audit_contents WHERE logged_at = $1 AND sha256 = $2`, loggedAt, sha256)
}

// Proposal returns the event that first recorded a call.
func (q Queries) Proposal(ctx context.Context, callID string) (approval.Event, error) {
	return one(ctx, q, func(e *approval.Event) []any { return []any{asJSON{e}} },
		`SELECT c.body FROM audit_events e`+withContent+` WHERE e.call_id = $1 ORDER BY e.id + 0 LIMIT 1`, callID)
}
