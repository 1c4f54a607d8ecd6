package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"countersign/internal/approval"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// VerifyOptions may be left empty.
type VerifyOptions struct {
	Authority bool // also check that each call that ran had its approvals
	Progress  Progress
}

// Report says how much a verification showed.
type Report struct {
	proof.Report
	Authority *authority.Result // if it was asked for; the caller must look whether it passed
}

// follow returns the visitor for each event, and a function that adds what that found to the report.
func (o VerifyOptions) follow(filter Filter) (see proof.Visitor, complete func(proof.Report) Report) {
	if !o.Authority {
		return func(approval.Record, *approval.Event) {}, func(r proof.Report) Report { return Report{Report: r} }
	}
	checker := authority.New(filter)
	return checker.Add, func(r proof.Report) Report { return Report{r, new(checker.Result())} }
}

// Verify checks the database's log, and changes nothing. Its error names the
// first bad event. With no key to trust it takes the database's own.
func (l *Log) Verify(ctx context.Context, trust proof.Trust, opts VerifyOptions) (Report, error) {
	key, err := l.knownKey(ctx)
	if err != nil {
		return Report{}, err
	}
	head, err := l.db.Head(ctx)
	if err != nil {
		return Report{}, err
	}
	see, complete := opts.follow(Filter{})
	c := check{Verifier: &proof.Verifier{}, erasures: erasures{log: l}, see: see, tick: opts.Progress.counter()}
	// Until a server has run, a log has no key and nothing sealed.
	if head != (store.Head{}) || key != "" || trust != (proof.Trust{}) {
		if err := c.sealed(ctx, l.db, head, key, trust); err != nil {
			return Report{}, err
		}
	}
	if err := c.unsealed(ctx, l.db, head); err != nil {
		return Report{}, err
	}
	return complete(c.Report), nil
}

// check is one verification of the database.
type check struct {
	*proof.Verifier
	erasures erasures
	see      proof.Visitor
	tick     func()
}

func (c *check) sealed(ctx context.Context, db *store.DB, head store.Head, ownKey string, trust proof.Trust) (err error) {
	if head.Checkpoint == "" {
		return errors.New("the log has no signed checkpoint: it was removed, or no server has run on this database")
	}
	rotations, err := db.Rotations(ctx, 0, head.Next)
	if err != nil {
		return err
	}
	chain := proof.ChainOf(cmp.Or(proof.Trim(trust.Key), ownKey), rotations)
	if c.Verifier, err = proof.NewVerifier(head.Checkpoint, chain.Keys(), trust); err != nil {
		return withForged(err, rotations)
	}
	c.erasures.key = c.Key
	for record, err := range db.SealedRecords(ctx, head.Next) {
		if err != nil {
			return err
		}
		content, err := c.Add(record)
		if err != nil {
			return err
		}
		if err := c.requireContent(ctx, record); err != nil {
			return err
		}
		c.see(record, content)
	}
	return c.Finish()
}

// withForged adds to a checkpoint's fault its likely cause, if there is a rotation that lacks a signature.
func withForged(fault error, rotations []approval.Record) error {
	for _, record := range rotations {
		if _, err := proof.OpenRotation(record); err != nil {
			return fmt.Errorf("%w; %w", fault, proof.Fault(record.Envelope, err))
		}
	}
	return fault
}

// unsealed checks the events beyond the checkpoint, of which a server may have sealed some meanwhile.
func (c *check) unsealed(ctx context.Context, db *store.DB, head store.Head) error {
	for record, err := range db.RecordsBeyond(ctx, head.Next) {
		if err != nil {
			return err
		}
		content, err := proof.ContentOf(record)
		if err := errors.Join(err, c.requireSigned(ctx, db, record), c.requireContent(ctx, record)); err != nil {
			return err
		}
		c.see(record, content)
		c.Unsealed++
	}
	return nil
}

// requireSigned requires an erasure beyond the checkpoint to be signed by the checkpoint's key, or one that has replaced it meanwhile.
func (c *check) requireSigned(ctx context.Context, db *store.DB, r approval.Record) error {
	if r.Type != approval.EventErased || r.Body == "" || c.Key == "" {
		return nil
	}
	if _, err := c.Excused(r); err == nil {
		return nil
	}
	chain, err := chainOf(ctx, db.Queries, c.Key)
	if err != nil {
		return err
	}
	if _, err := chain.OpenErasure(r); err != nil {
		return proof.Fault(r.Envelope, err)
	}
	return nil
}

// requireContent requires an event to have its content, unless that was erased.
func (c *check) requireContent(ctx context.Context, r approval.Record) error {
	c.tick()
	if r.Body != "" {
		return nil
	}
	erased, err := c.erasures.explain(ctx, r)
	if err == nil && !erased {
		return proof.Fault(r.Envelope, proof.ErrContentGone)
	}
	c.Erased++
	return err
}

// VerifyPack checks a pack. It needs no database.
func VerifyPack(ctx context.Context, file io.ReaderAt, size int64, trust proof.Trust, opts VerifyOptions) (Report, error) {
	pack, err := proof.OpenPack(file, size)
	if err != nil {
		return Report{}, err
	}
	see, complete := opts.follow(pack.Filters())
	report, err := pack.Verify(ctx, trust, see, opts.Progress.counter())
	if err != nil {
		return Report{}, err
	}
	return complete(report), nil
}
