package audit

import (
	"context"
	"encoding/json"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/audit/sheet"
	"countersign/internal/store"
)

// rows reads one row for each call that a filter chooses.
type rows struct {
	db       *store.DB
	snapshot store.Snapshot
	filter   Filter
	asIs     bool           // copy damaged events too: a pack is evidence, and verify names them
	erased   map[int64]bool // the events that an erasure covers; read on first need
	tick     func()         // after each row
}

// texts visits each call as JSON, oldest first.
func (r *rows) texts(ctx context.Context, visit func(text []byte) error) error {
	for latest, err := range r.db.LatestRecords(ctx, r.snapshot, r.filter) {
		if err != nil {
			return err
		}
		text, err := r.text(ctx, latest)
		if err != nil {
			return err
		}
		if err := visit(text); err != nil {
			return err
		}
		r.tick()
	}
	return nil
}

// cells visits each call as the cells of a spreadsheet.
func (r *rows) cells(ctx context.Context, visit func([]string) error) error {
	return r.texts(ctx, func(text []byte) error {
		var call approval.Call
		if err := json.Unmarshal(text, &call); err != nil && !r.asIs {
			return fmt.Errorf("read a call from the log: %w", err)
		}
		return visit(sheet.CallRow(call))
	})
}

func (r *rows) text(ctx context.Context, latest approval.Record) ([]byte, error) {
	if latest.Body != "" && (r.asIs || latest.Intact()) {
		if text, err := proof.CallText(latest); err == nil {
			return text, nil
		}
	}
	if !r.asIs {
		if err := r.excuse(ctx, latest); err != nil {
			return nil, err
		}
	}
	var trail proof.Trail
	for record, err := range r.db.CallRecords(ctx, r.snapshot, latest.CallID) {
		if err != nil {
			return nil, err
		}
		if record.HoldsCall() {
			trail.Add(record.Envelope)
		}
	}
	return trail.Call().MarshalJSON()
}

// excuse returns an error unless the event's content is gone by an erasure.
func (r *rows) excuse(ctx context.Context, record approval.Record) (err error) {
	if record.Body == "" && !r.erased[record.ID] { // an erasure may have run since they were read
		if r.erased, err = erasedEvents(ctx, r.db); err != nil {
			return err
		}
	}
	if record.Body != "" || !r.erased[record.ID] {
		return damaged(record)
	}
	return nil
}

func damaged(r approval.Record) error {
	return approval.Errorf(approval.Conflict,
		"The log is damaged: the content of %s is changed or missing. Run `countersign verify`; a pack can still be exported.", r.Name())
}

// erasedEvents returns the ids of the events that sealed erasures cover.
func erasedEvents(ctx context.Context, db *store.DB) (map[int64]bool, error) {
	head, err := db.Head(ctx)
	if err != nil {
		return nil, err
	}
	erased := map[int64]bool{}
	for record, err := range db.AccessRecords(ctx, store.SealedBelow(head.Next), Filter{}, approval.EventErased) {
		if err != nil {
			return nil, err
		}
		var event struct{ Data approval.Erasure }
		if !record.Intact() || json.Unmarshal([]byte(record.Body), &event) != nil {
			return nil, damaged(record)
		}
		for _, id := range event.Data.Events {
			erased[id] = true
		}
	}
	return erased, nil
}
