package audit

import (
	"context"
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
	verifier proof.Verifier
	checker  *authority.Checker
	erasures erasures

	began    time.Time
	erased   int       // how many erasures the log had then
	next     int64     // the seq to read
	damage   error     // where it stopped for good
	followed time.Time // when a page was last told that there is more to read
}

func (l *Log) newPass(erased int) *pass {
	return &pass{log: l, checker: authority.New(Filter{}), erasures: erasures{log: l}, began: l.db.Now(), erased: erased}
}

// advance reads on towards the checkpoint until the deadline, and at least one event. After an error it can go on.
func (p *pass) advance(ctx context.Context, to proof.Checkpoint, deadline time.Time) error {
	if p.damage != nil || to.Size < p.next {
		return nil
	}
	p.verifier.Checkpoint = to
	for p.next < to.Size {
		records, err := p.log.db.SealedAfter(ctx, p.next-1, int(min(passRows, to.Size-p.next)), passBytes)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			break
		}
		for _, r := range records {
			if err := p.add(ctx, r); err != nil || p.damage != nil {
				return err
			}
			if p.next < to.Size && p.log.db.Now().After(deadline) {
				return nil
			}
		}
	}
	p.damage = p.verifier.Finish()
	return nil
}

// add verifies an event first, since the checker would take any missing content for erased.
func (p *pass) add(ctx context.Context, r approval.Record) error {
	erased, err := p.erasures.cover(ctx, r)
	if err != nil {
		return err
	}
	if p.damage = p.verifier.Add(r); p.damage == nil && r.Body == "" && !erased {
		p.damage = proof.Fault(r.Envelope, proof.ErrContentGone)
	}
	if p.damage == nil {
		p.checker.Add(r)
		p.next++
	}
	return nil
}

func (p *pass) state() Authority {
	return Authority{Result: p.checker.Result(), Checked: p.next, Began: p.began, Broken: p.damage, erasures: p.erased}
}
