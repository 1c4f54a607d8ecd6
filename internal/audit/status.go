package audit

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// MaxUnsealed is where Status stops counting.
const MaxUnsealed = 100

// Status is the state of the seal. It reads only the tree's edge; Verify reads every event.
type Status struct {
	Keys       proof.Chain
	Signed     string // the checkpoint, to keep elsewhere
	Checkpoint proof.Checkpoint
	Unsealed   int
	Stalled    time.Time      // of the oldest event that waits, if it has waited too long
	Broken     error          // why the log does not match its checkpoint
	Replaced   *ReplacedError // if this server lacks the key in force
}

// Status returns the state of the seal.
func (l *Log) Status(ctx context.Context, by approval.Actor) (Status, error) {
	if err := l.Authorize(by); err != nil {
		return Status{}, err
	}
	tree, err := l.signedTree(ctx, l.db.Queries)
	s := Status{Signed: tree.signed, Checkpoint: tree.checkpoint}
	if errors.Is(err, ErrDiverged) {
		s.Broken = err
	} else if err != nil && !errors.As(err, &s.Replaced) {
		return s, err
	}
	if s.Keys, err = chainOf(ctx, l.db.Queries, l.PublicKey()); err != nil {
		return s, err
	}
	waiting, err := l.db.UnsealedEnvelopes(ctx, MaxUnsealed)
	if s.Unsealed = len(waiting); s.Unsealed > 0 && l.db.Now().Sub(waiting[0].At) > proof.LateSeal {
		s.Stalled = waiting[0].At
	}
	return s, err
}
