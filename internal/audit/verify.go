package audit

import (
	"context"
	"errors"
	"fmt"
	"io"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// Verify checks the database's log, and changes nothing. Its error names the
// first bad event. With no key to trust it takes the database's own.
func (l *Log) Verify(ctx context.Context, trust proof.Trust, progress Progress) (proof.Report, error) {
	key, err := l.knownKey(ctx)
	if err != nil {
		return proof.Report{}, err
	}
	head, err := l.db.Head(ctx)
	if err != nil {
		return proof.Report{}, err
	}
	c := check{Verifier: &proof.Verifier{}, erasures: erasures{log: l}, tick: progress.counter()}
	// Until a server has run, a log has no key and nothing sealed.
	if head != (store.Head{}) || key != "" || trust != (proof.Trust{}) {
		if err := c.sealed(ctx, l.db, head, key, trust); err != nil {
			return proof.Report{}, err
		}
	}
	for record, err := range l.db.UnsealedRecords(ctx) {
		if err != nil {
			return proof.Report{}, err
		}
		if err := errors.Join(c.CheckContent(record), c.present(ctx, record)); err != nil {
			return proof.Report{}, err
		}
		c.Unsealed++
	}
	// A server may have sealed more meanwhile.
	later, err := l.db.Head(ctx)
	c.Unsealed += max(0, later.Next-head.Next)
	return c.Report, err
}

// check is one verification of the database.
type check struct {
	*proof.Verifier
	erasures erasures
	tick     func()
}

func (c *check) sealed(ctx context.Context, db *store.DB, head store.Head, ownKey string, trust proof.Trust) (err error) {
	if head.Checkpoint == "" {
		return errors.New("the log has no signed checkpoint: it was removed, or no server has run on this database")
	}
	if c.Verifier, err = proof.NewVerifier(head.Checkpoint, ownKey, trust); err != nil {
		return err
	}
	c.erasures.key = c.Key
	for record, err := range db.SealedRecords(ctx, head.Next) {
		if err != nil {
			return err
		}
		if err := c.Add(record); err != nil {
			return err
		}
		if err := c.present(ctx, record); err != nil {
			return err
		}
	}
	return c.Finish()
}

// present requires an event to have its content, unless that was erased.
func (c *check) present(ctx context.Context, r approval.Record) error {
	c.tick()
	if r.Body != "" {
		return nil
	}
	erased, err := c.erasures.cover(ctx, r)
	if err == nil && !erased {
		return proof.Fault(r.Envelope, proof.ErrContentGone)
	}
	c.Erased++
	return err
}

// VerifyPack checks a pack. It needs no database.
func VerifyPack(ctx context.Context, pack io.ReaderAt, size int64, trust proof.Trust, progress Progress) (proof.Report, error) {
	return proof.VerifyPack(ctx, pack, size, trust, progress.counter())
}

// erasures knows which events' content was erased. It reads them on first need.
type erasures struct {
	log *Log
	key string // the log's own if empty
	ids map[int64]bool
}

// cover reports whether the event has no content because of a signed erasure.
func (e *erasures) cover(ctx context.Context, r approval.Record) (bool, error) {
	if r.Body != "" {
		return false, nil
	}
	if !e.ids[r.ID] { // one may have run since they were read
		if err := e.read(ctx); err != nil {
			return false, fmt.Errorf("read the erasures: %w", err)
		}
	}
	return e.ids[r.ID], nil
}

func (e *erasures) read(ctx context.Context) (err error) {
	if e.key == "" {
		if e.key, err = e.log.knownKey(ctx); err != nil || e.key == "" {
			return err
		}
	}
	key, err := proof.ParseKey(e.key)
	if err != nil {
		return err
	}
	all, err := e.log.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	e.ids = map[int64]bool{}
	for record, err := range e.log.db.AccessRecords(ctx, all, Filter{}, approval.EventErased) {
		if err != nil {
			return err
		}
		// One that is not signed excuses nothing.
		if ids, err := proof.OpenErasure(record, key); err == nil {
			for _, id := range ids {
				e.ids[id] = true
			}
		}
	}
	return nil
}
