package audit

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Exception is a kind of call that deserves a second look.
type Exception string

// The exceptions.
const (
	OutcomeUnknown      Exception = "unknown"
	Unfinished          Exception = "accepted"
	Corrected           Exception = "corrected"
	FailedAfterApproval Exception = "failed" // or not run
	EditedUp            Exception = "edited-up"
	Hasty               Exception = "hasty"  // approved or edited within ten seconds
	JustUnder           Exception = "series" // of allowed calls just under a threshold
	ByLoan              Exception = "loan"   // reviewed, settled or corrected
	ByStanding          Exception = "standing"
)

// Exceptions returns a page of the calls of a kind.
func (l *Log) Exceptions(ctx context.Context, by approval.Actor, kind Exception, q Query) (found Found, err error) {
	if found.Versions, err = l.Versions(ctx, by); err != nil {
		return found, err
	}
	s, err := l.search(ctx, found.Versions, q)
	if err != nil {
		return found, err
	}
	switch kind {
	case OutcomeUnknown:
		s.Lens = store.LensUnknown
	case Unfinished:
		s.Lens = store.LensAccepted
	case Corrected:
		s.Lens = store.LensCorrected
	case FailedAfterApproval:
		s.Lens = store.LensFailedAfterApproval
	case Hasty:
		s.Lens = store.LensHasty
	case ByLoan:
		s.Lens = store.LensByLoan
	case ByStanding:
		s.Lens = store.LensUnderStanding
	case EditedUp:
		err = l.findRaises(ctx, s, &found)
		return found, err
	case JustUnder:
		if found.Bands, err = found.Versions.Bands(); err != nil || len(found.Bands) == 0 {
			return found, err
		}
		for _, band := range found.Bands {
			s.Series = append(s.Series, band.Band)
		}
	default:
		return found, approval.Errorf(approval.NotFound, "There is no such list of exceptions.")
	}
	found.Found, err = l.db.SearchCalls(ctx, s)
	return found, err
}
