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
	forPack  bool // copy damaged events too: a pack is evidence, and verify names them
	erasures erasures
	tick     func() // after each row
}

// latest walks the latest event of each chosen call, oldest call first.
func (r *rows) latest(ctx context.Context) store.Records {
	return func(yield func(approval.Record, error) bool) {
		for record, err := range r.db.LatestRecords(ctx, r.snapshot, r.filter) {
			chosen := true
			if err == nil && r.filter.Team != "" {
				chosen, err = r.ofTeam(ctx, record)
			}
			if (chosen || err != nil) && !yield(record, err) {
				return
			}
		}
	}
}

// ofTeam goes by the content, where there is any. A pack leaves out an
// erased call, since nothing in it could show that call's team.
func (r *rows) ofTeam(ctx context.Context, latest approval.Record) (bool, error) {
	if team, err := proof.TeamOf(latest); err == nil && latest.Intact() {
		return team == r.filter.Team, nil
	}
	erased, err := r.erasures.explain(ctx, latest)
	return !erased || !r.forPack, err
}

// texts visits each call as JSON, oldest first.
func (r *rows) texts(ctx context.Context, visit func(text []byte) error) error {
	for latest, err := range r.latest(ctx) {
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
		if err := json.Unmarshal(text, &call); err != nil && !r.forPack {
			return fmt.Errorf("read a call from the log: %w", err)
		}
		return visit(sheet.CallRow(call))
	})
}

func (r *rows) text(ctx context.Context, latest approval.Record) ([]byte, error) {
	if latest.Body != "" && (r.forPack || latest.Intact()) {
		if text, err := proof.CallText(latest); err == nil {
			return text, nil
		}
	}
	erased, err := r.erasures.explain(ctx, latest)
	if err != nil {
		return nil, err
	}
	if !erased && !r.forPack {
		return nil, damaged(latest)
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
	call := trail.Call()
	if !erased {
		call.Requester = Damaged
	}
	return proof.ErasedText(call)
}

func damaged(r approval.Record) error {
	return approval.Errorf(approval.Conflict,
		"The log is damaged: the content of %s is changed or missing. Run `countersign verify`; a pack can still be exported.", r.Name())
}
