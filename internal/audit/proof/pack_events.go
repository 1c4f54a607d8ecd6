package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"countersign/internal/approval"
)

// follower works out from a pack's events which rows its decision files must
// have. Since it sees every envelope of the log, no call can be left out, except
// under a filter by team. There it counts the calls whose team it cannot see.
type follower struct {
	verifier *Verifier
	filter   approval.LogFilter
	open     map[string]*followed // the calls whose last event is yet to come
	gone     map[int64]gap        // by event id, until an erasure excuses it
	rows     *rowSet
}

type followed struct {
	Trail
	gaps  []gap
	shown bool // some event of it has its content
}

// gap is an event without content, in few bytes: there may be many.
type gap struct {
	id, seq int64
	kind    approval.EventType
	callID  string
}

func (p *Pack) checkEvents(v *Verifier, see func(approval.Record)) (*rowSet, error) {
	f := follower{v, p.manifest.Filters, map[string]*followed{}, map[int64]gap{}, newRowSet()}
	err := p.eachLine(EventsFile, func(text []byte) error {
		var line Line
		if err := json.Unmarshal(text, &line); err != nil {
			return err
		}
		if err := f.add(line.record()); err != nil {
			return err
		}
		see(line.record())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f.rows, f.finish()
}

func (f *follower) add(r approval.Record) error {
	if err := f.verifier.Add(r); err != nil {
		return err
	}
	switch {
	case r.HoldsCall():
		return f.follow(r)
	case r.Body == "" && (f.filter.Covers(r.At) || slices.Contains(approval.LastingEvents(), r.Type)):
		return Fault(r.Envelope, ErrContentGone)
	case r.Type == approval.EventErased:
		return f.excuse(r)
	}
	return nil
}

func (f *follower) follow(r approval.Record) error {
	call := f.open[r.CallID]
	if (call == nil) != (r.Type == approval.EventProposed) {
		return Fault(r.Envelope, errors.New("it does not follow from the call's earlier events"))
	}
	if call == nil {
		call = &followed{}
		f.open[r.CallID] = call
	}
	call.Add(r.Envelope)
	if r.Body == "" {
		call.gaps = append(call.gaps, gap{r.ID, r.Seq, r.Type, r.CallID})
	} else {
		call.shown = true
	}
	if !r.Last {
		return nil
	}
	delete(f.open, r.CallID)
	if !call.ChosenBy(f.filter) {
		return nil
	}
	if f.filter.Team != "" {
		if !call.shown {
			f.verifier.Withheld++
			return nil
		}
		if team, err := TeamOf(r); err != nil || team != f.filter.Team {
			return Fault(r.Envelope, errors.New("the pack has content of this call, and its last event does not show the chosen team"))
		}
	}
	return f.expect(call, r)
}

// expect notes the row of a chosen call, and the content that it lacks.
func (f *follower) expect(call *followed, r approval.Record) error {
	for _, g := range call.gaps {
		f.gone[g.id] = g
	}
	text, err := ErasedText(call.Call())
	if r.Body != "" {
		text, err = CallText(r)
	}
	if err != nil {
		return Fault(r.Envelope, err)
	}
	f.rows.add(text, r.Seq)
	return nil
}

func (f *follower) excuse(erasure approval.Record) error {
	ids, err := f.verifier.Excused(erasure)
	for _, id := range ids {
		if _, gone := f.gone[id]; gone {
			f.verifier.Erased++
			delete(f.gone, id)
		}
	}
	return err
}

func (f *follower) finish() error {
	if err := f.verifier.Finish(); err != nil {
		return err
	}
	if len(f.gone) > 0 {
		g := f.gone[slices.Min(slices.Collect(maps.Keys(f.gone)))]
		return Fault(approval.Envelope{ID: g.id, Seq: g.seq, Type: g.kind, CallID: g.callID}, ErrContentGone)
	}
	if len(f.open) > 0 {
		return fmt.Errorf("no event of the call %q is marked as its last", slices.Min(slices.Collect(maps.Keys(f.open))))
	}
	return nil
}
