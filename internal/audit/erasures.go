package audit

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// erasures knows which events' content was erased. It reads them on first need.
type erasures struct {
	log *Log
	key string // the log's own if empty

	mu       sync.Mutex
	ids      proof.IDSet
	latest   time.Time // of those that were read
	complete int       // how many the log held when all were last read
}

// explain reports whether the event has no content because of a signed erasure.
func (e *erasures) explain(ctx context.Context, r approval.Record) (bool, error) {
	if r.Body != "" || slices.Contains(approval.LastingEvents(), r.Type) {
		return false, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.ids.Has(r.ID) {
		if err := e.lookFor(ctx, r.ID); err != nil {
			return false, fmt.Errorf("read the erasures: %w", err)
		}
	}
	return e.ids.Has(r.ID), nil
}

// lookFor reads the erasures that have run since the last reading. Those are nearly always
// the latest by time. Only if these lack the id are all read, since one may commit long after its time.
func (e *erasures) lookFor(ctx context.Context, id int64) error {
	count, err := e.log.db.CountErasures(ctx)
	if err != nil || count == e.complete {
		return err
	}
	if !e.latest.IsZero() {
		if err := e.read(ctx, Filter{From: e.latest}); err != nil || e.ids.Has(id) {
			return err
		}
	}
	if err := e.read(ctx, Filter{}); err != nil {
		return err
	}
	e.complete = count
	return nil
}

func (e *erasures) read(ctx context.Context, period Filter) error {
	return e.log.signedErasures(ctx, e.key, period, func(erasure approval.Record, ids []int64) {
		e.latest = erasure.At
		for _, id := range ids {
			if id < erasure.ID { // as in a pack, none is excused in advance
				e.ids.Add(id)
			}
		}
	})
}

// signedErasures visits the erasures of a period with the events that each excuses. One that the key
// then in force did not sign excuses nothing. Any of the log's keys may be given; "" stands for its own.
func (l *Log) signedErasures(ctx context.Context, publicKey string, period Filter, visit func(approval.Record, []int64)) (err error) {
	if publicKey == "" {
		if publicKey, err = l.knownKey(ctx); err != nil || publicKey == "" {
			return err
		}
	}
	all, err := l.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	chain, err := chainOf(ctx, l.db.Queries, publicKey) // after the snapshot, so that it has the keys of all that is in it
	if err != nil {
		return err
	}
	for record, err := range l.db.AccessRecords(ctx, all, period, approval.EventErased) {
		if err != nil {
			return err
		}
		if ids, err := chain.OpenErasure(record); err == nil {
			visit(record, ids)
		}
	}
	return nil
}
