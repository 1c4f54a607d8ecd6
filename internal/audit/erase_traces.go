package audit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// runRefusals knows the refused attempts that name a run, by its requester or their application.
// No index leads from a run to those, so an erasure reads them once and then only the new ones.
type runRefusals struct {
	byRun  map[string]map[int64]bool
	readAt time.Time
}

// refusalDelay is far more than a refusal can take to appear after its time.
const refusalDelay = 5 * time.Minute

func (r *runRefusals) catchUp(ctx context.Context, q store.Queries, now time.Time) error {
	var period Filter
	if r.readAt.IsZero() {
		r.byRun = map[string]map[int64]bool{}
	} else {
		period.From = r.readAt.Add(-refusalDelay)
	}
	err := eachEvent(ctx, q, approval.EventRefused, period, func(record approval.Record, event approval.Event) error {
		if record.CallID != "" || event.Subject == "" || r.byRun[event.Subject][record.ID] {
			return nil
		}
		owners, err := q.OwnersOf(ctx, event.Subject)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil && owners.AskedBy(event.Actor) {
			if r.byRun[event.Subject] == nil {
				r.byRun[event.Subject] = map[int64]bool{}
			}
			r.byRun[event.Subject][record.ID] = true
		}
		return err
	})
	if err == nil {
		r.readAt = now
	}
	return err
}

// erase erases those of the batch's runs.
func (r *runRefusals) erase(ctx context.Context, b *batch) error {
	for _, run := range b.records {
		for id := range r.byRun[run] {
			if _, err := b.event(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachEvent visits the events of one type that hold no call, and have their content.
func eachEvent(ctx context.Context, q store.Queries, kind approval.EventType, period Filter, visit func(approval.Record, approval.Event) error) error {
	all, err := q.Snapshot(ctx)
	if err != nil {
		return err
	}
	for record, err := range q.AccessRecords(ctx, all, period, kind) {
		if err != nil {
			return err
		}
		if event, ok := contentOf(record); ok {
			if err := visit(record, event); err != nil {
				return err
			}
		}
	}
	return nil
}

// traces erases the events that still lead to the person: their refused attempts at what an earlier
// erasure of theirs took, and refusals and exports in which someone typed an address that has no account.
func (e *personErasure) traces(ctx context.Context, past []PastErasure, hasAccount bool) error {
	var erased proof.IDSet
	for _, erasure := range past {
		for _, id := range erasure.Events {
			erased.Add(id)
		}
	}
	typed := func(text string) bool { return !hasAccount && approval.SamePerson(approval.PersonID(text), e.person) }
	var found []int64
	db := e.log.db
	err := eachEvent(ctx, db.Queries, approval.EventRefused, Filter{}, func(r approval.Record, event approval.Event) (err error) {
		// An id in place of a person must not erase the attempts at that call or run.
		ties := r.CallID == "" && !approval.IsRunID(event.Subject) && typed(event.Subject)
		if !ties && len(past) > 0 && approval.SamePerson(event.Actor, e.person) {
			ties, err = e.wasErased(ctx, event.Subject, &erased)
		}
		if ties {
			found = append(found, r.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = eachEvent(ctx, db.Queries, approval.EventExported, Filter{}, func(r approval.Record, event approval.Event) error {
		var data exported
		if json.Unmarshal(event.Data, &data) == nil && typed(data.Filters.Reviewer) {
			found = append(found, r.ID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(found, eraseBatch) {
		if err := e.commit(ctx, func(b *batch) error { return b.traces(ctx, ids) }); err != nil {
			return err
		}
	}
	return nil
}

// wasErased reports whether a refusal's subject is a call among the erased events, or a run that is gone.
// Whose such a run was, nothing says any more.
func (e *personErasure) wasErased(ctx context.Context, subject string, events *proof.IDSet) (bool, error) {
	if approval.IsRunID(subject) {
		_, err := e.log.db.Run(ctx, subject)
		if errors.Is(err, store.ErrNotFound) {
			return true, nil
		}
		return false, err
	}
	proposal, err := e.log.db.ProposalID(ctx, subject)
	return events.Has(proposal), err
}

func (b *batch) traces(ctx context.Context, ids []int64) error {
	for _, id := range ids {
		erased, err := b.event(ctx, id)
		if err != nil {
			return err
		}
		if erased {
			b.Traces++
		}
	}
	return nil
}
