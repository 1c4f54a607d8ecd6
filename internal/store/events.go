package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// eventsInStatement keeps an insert well under the databases' limits on arguments.
const eventsInStatement = 64

// eventRow is an event on its way into the log.
type eventRow struct {
	event    approval.Event
	reviewer string
	salt     string
	body     string
	sha256   string
}

// Log adds an event to the audit log, with the transaction's time. It returns
// the hash under which the content is kept.
func (tx *Tx) Log(e approval.Event) (string, error) {
	e.At = tx.Now
	row := eventRow{salt: rand.Text()}
	if e.Call != nil {
		logged := e.Call.Logged()
		e.Call = &logged
		if (e.Type == approval.EventReviewed || e.Type == approval.EventSettled) && !logged.BelongsTo(e.Actor) {
			row.reviewer = e.Actor
		}
	}
	body, err := e.Text()
	if err != nil {
		return "", fmt.Errorf("encode event %s: %w", e.Type, err)
	}
	row.event, row.body = e, approval.Clean(body)
	row.sha256 = approval.Hash(row.salt, row.body)
	tx.events = append(tx.events, row)
	return row.sha256, nil
}

func (tx *Tx) writeEvents(ctx context.Context) error {
	for batch := range slices.Chunk(tx.events, eventsInStatement) {
		var envelopeArgs, contentArgs params
		var envelopes, contents []string
		for _, r := range batch {
			var c approval.Call
			if r.event.Call != nil {
				c = *r.event.Call
			}
			envelopes = append(envelopes, envelopeArgs.row(
				r.event.Type, at(r.event.At), c.ID, c.Agent, c.Tool, c.Rule, c.Decision, c.Outcome, r.reviewer, r.sha256))
			contents = append(contents, contentArgs.row(r.sha256, r.salt, r.body))
		}
		if err := tx.exec(ctx, `INSERT INTO audit_contents (sha256, salt, body) VALUES `+strings.Join(contents, ", "), contentArgs...); err != nil {
			return err
		}
		if err := tx.exec(ctx, `
			INSERT INTO audit_events (type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256)
			VALUES `+strings.Join(envelopes, ", "), envelopeArgs...); err != nil {
			return err
		}
	}
	return nil
}

// EventContent returns the event that Log kept under the hash, or ErrNotFound
// once it is erased.
func (q Queries) EventContent(ctx context.Context, sha256 string) (approval.Event, error) {
	return one(ctx, q, func(e *approval.Event) []any { return []any{asJSON{e}} },
		`SELECT body FROM audit_contents WHERE sha256 = $1`, sha256)
}
