package audit

import (
	"cmp"
	"context"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// maxRefusals bounds a timeline: anyone signed in can add refused attempts to it.
const maxRefusals = 50

// Timeline is what the log holds of one call.
type Timeline struct {
	Call     approval.Call // as its last event left it
	Versions Versions
	Entries  []Entry
	Unlisted int // refused attempts beyond maxRefusals
}

// Timeline returns a call's events, oldest first.
func (l *Log) Timeline(ctx context.Context, by approval.Actor, callID string) (t Timeline, err error) {
	if t.Versions, err = l.Versions(ctx, by); err != nil {
		return t, err
	}
	all, err := l.db.Snapshot(ctx)
	if err != nil {
		return t, err
	}
	var trail proof.Trail
	refusals := 0
	for record, err := range l.db.CallRecords(ctx, all, approval.Clean(callID)) {
		if err != nil {
			return t, err
		}
		if !record.HoldsCall() {
			if refusals++; refusals > maxRefusals {
				t.Unlisted++
				continue
			}
		}
		entry, err := entryOf(ctx, record, &l.erasures)
		if err != nil {
			return t, err
		}
		t.Entries = append(t.Entries, entry)
		if record.HoldsCall() {
			trail.Add(record.Envelope)
			t.Call = callAfter(entry, trail.Call(), t.Call)
		}
	}
	if t.Call.ID == "" {
		return t, approval.Errorf(approval.NotFound, "The log has no call with this id.")
	}
	return t, nil
}

// Damaged stands for the requester of a call whose content is changed or missing, though nobody erased it.
const Damaged = "(damaged)"

// callAfter returns the call as an event left it. Without the event's content that is
// what the envelopes say, with the requester if an earlier event named them.
func callAfter(e Entry, fromEnvelopes, before approval.Call) approval.Call {
	switch {
	case e.Event != nil && e.Event.Call != nil:
		return *e.Event.Call
	case e.Damaged:
		fromEnvelopes.Requester, fromEnvelopes.Via = cmp.Or(before.Requester, Damaged), before.Via
	}
	return fromEnvelopes
}
