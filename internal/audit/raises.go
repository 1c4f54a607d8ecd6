package audit

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/store"
)

// editedWindow is small because the events of each edited call are read.
const editedWindow = 200

// Sum is an amount with its unit.
type Sum struct {
	Amount approval.Amount
	Unit   money.Unit
}

func (s Sum) String() string { return s.Unit.Format(s.Amount) }

// Raise is an edit to more than was asked for, or to another currency, in which amounts cannot be compared.
type Raise struct {
	Asked, Edited Sum
	Damaged       bool // the log cannot say whether there was one
}

// findRaises fills a page with the calls that had a Raise, whatever then became of them.
func (l *Log) findRaises(ctx context.Context, s store.Search, found *Found) (err error) {
	s.Lens, s.Limit, s.Window = store.LensEdited, editedWindow, editedWindow
	if found.Found, err = l.db.SearchCalls(ctx, s); err != nil {
		return err
	}
	edited := found.Calls
	found.Calls, found.Raises = nil, map[string]Raise{}
	for _, c := range edited {
		if c.Requester == approval.Erased {
			continue
		}
		revisions, err := l.db.Revisions(ctx, c.ID)
		if err != nil {
			return err
		}
		raise, raised := firstRaise(revisions)
		if !raised {
			continue
		}
		if !found.Add(c, pageSize) {
			break
		}
		found.Raises[c.ID] = raise
	}
	return nil
}

// firstRaise goes by the amounts that were logged, which need no configuration to be read.
func firstRaise(revisions []approval.Record) (raise Raise, found bool) {
	seen := 0
	for _, record := range revisions {
		e, err := record.Event()
		if err != nil || !record.Intact() || e.Call == nil {
			return Raise{Damaged: true}, true
		}
		sum := Sum{e.Call.Amount, money.Of(*e.Call)}
		if e.Type == approval.EventProposed {
			raise.Asked = sum
		} else if e.Call.Revision > seen && sum.mayExceed(raise.Asked) {
			raise.Edited = sum
			return raise, true
		}
		seen = e.Call.Revision
	}
	return Raise{}, false
}

func (s Sum) mayExceed(other Sum) bool {
	this, isNumber := s.Amount.Decimal()
	that, wasNumber := other.Amount.Decimal()
	return isNumber && wasNumber && (!s.Unit.Equal(other.Unit) || this.GreaterThan(that))
}
