package audit

import (
	"context"
	"fmt"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
)

// A pass reads at most this much at once.
const (
	passRows  = 500
	passBytes = 4 << 20
)

// pass is one reading of the log from its first event, as verify --authority makes it, but in steps.
type pass struct {
	log      *Log
	tree     proof.Tree
	checker  *authority.Checker
	erasures erasures

	began    time.Time
	erased   int       // how many erasures the log had then
	checked  int64     // events
	damage   error     // where it stopped for good
	followed time.Time // when a page was last told that there is more to read
}

func (l *Log) newPass(erased int) *pass {
	return &pass{log: l, checker: authority.New(Filter{}), erasures: erasures{log: l}, began: l.db.Now(), erased: erased}
}

// advance reads on towards the checkpoint until the deadline, and at least one event. After an error it can go on.
func (p *pass) advance(ctx context.Context, to proof.Checkpoint, deadline time.Time) error {
	for p.damage == nil && p.checked < to.Size {
		records, err := p.log.db.SealedAfter(ctx, p.checked-1, int(min(passRows, to.Size-p.checked)), passBytes)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			p.damage = fmt.Errorf("the event with seq %d is missing", p.checked)
		}
		for _, r := range records {
			if err := p.add(ctx, r); err != nil || p.damage != nil {
				return err
			}
			if p.checked < to.Size && p.log.db.Now().After(deadline) {
				return nil
			}
		}
	}
	if p.damage == nil && p.checked == to.Size && p.tree.Root() != to.Root {
		p.damage = ErrDiverged
	}
	return nil
}

func (p *pass) add(ctx context.Context, r approval.Record) error {
	erased, err := p.erasures.explain(ctx, r)
	if err != nil {
		return err
	}
	var content *approval.Event
	if content, p.damage = p.verify(r, erased); p.damage == nil {
		p.checker.Add(r, content)
		p.checked++
	}
	return nil
}

// verify comes before the checker, which would take any missing content for erased. It does without
// a proof.Verifier, which is for one checkpoint and its keys, since a pass goes on to later ones.
func (p *pass) verify(r approval.Record, erased bool) (*approval.Event, error) {
	if err := p.tree.Follow(r); err != nil {
		return nil, err
	}
	if r.Body == "" && !erased {
		return nil, proof.Fault(r.Envelope, proof.ErrContentGone)
	}
	return proof.ContentOf(r)
}

func (p *pass) state() Authority {
	return Authority{Result: p.checker.Result(), Checked: p.checked, Began: p.began, Broken: p.damage, erasures: p.erased}
}
