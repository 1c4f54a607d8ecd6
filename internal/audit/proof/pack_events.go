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
	gone     IDSet                // the events that lack their content, until an erasure excuses them
	rows     *rowSet
}

type followed struct {
	Trail
	gaps  []int64 // the ids of its events without content
	shown bool    // some event of it has its content
}

func (p *Pack) checkEvents(v *Verifier, see Visitor) (*rowSet, error) {
	f := follower{verifier: v, filter: p.manifest.Filters, open: map[string]*followed{}, rows: newRowSet()}
	err := p.eachEvent(func(r approval.Record) error {
		content, err := v.Add(r)
		if err != nil {
			return err
		}
		if err := f.add(r); err != nil {
			return err
		}
		see(r, content)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := v.Finish(); err != nil {
		return nil, err
	}
	if id, lacking := f.gone.Min(); lacking {
		return nil, p.errContentGone(id)
	}
	if len(f.open) > 0 {
		return nil, fmt.Errorf("no event of the call %q is marked as its last", slices.Min(slices.Collect(maps.Keys(f.open))))
	}
	return f.rows, nil
}

func (p *Pack) eachEvent(visit func(approval.Record) error) error {
	return p.eachLine(EventsFile, func(text []byte) error {
		var line Line
		if err := json.Unmarshal(text, &line); err != nil {
			return err
		}
		return visit(line.record())
	})
}

// errContentGone reads the events again to name one, of which only the id was kept.
func (p *Pack) errContentGone(id int64) error {
	gone := approval.Envelope{ID: id}
	err := p.eachEvent(func(r approval.Record) error {
		if r.ID == id {
			gone = r.Envelope
		}
		return nil
	})
	return errors.Join(Fault(gone, ErrContentGone), err)
}

func (f *follower) add(r approval.Record) error {
	switch {
	case r.HoldsCall():
		return f.follow(r)
	case r.Body == "" && slices.Contains(approval.LastingEvents(), r.Type):
		return Fault(r.Envelope, ErrContentGone)
	case r.Body == "" && f.filter.Covers(r.At):
		f.gone.Add(r.ID)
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
		call.gaps = append(call.gaps, r.ID)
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
	for _, id := range call.gaps {
		f.gone.Add(id)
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
		if f.gone.Remove(id) {
			f.verifier.Erased++
		}
	}
	return err
}
