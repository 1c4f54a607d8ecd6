package audit

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/store"
)

// Aged says what an erasure by age did.
type Aged struct {
	Before               time.Time
	Conversations, Calls int
	Standing             int                     // standing approvals
	Kept                 map[Need]store.Holdings // though they are old enough
}

// aheadOfUTC is how far in the future the date of the operator's today may begin.
const aheadOfUTC = 24 * time.Hour

// EraseBefore erases, as Erase does, the finished calls and the conversations that nothing has touched since
// a time, unless something still needs them. It commits as it goes, and logs nothing if it finds nothing.
func (l *Log) EraseBefore(ctx context.Context, before time.Time, progress Progress) (Aged, error) {
	e := ageErasure{log: l, actor: approval.CommandLine, progress: progress, proceed: func() error { return nil }}
	return e.eraseBefore(ctx, before)
}

func (e *ageErasure) eraseBefore(ctx context.Context, before time.Time) (Aged, error) {
	if e.log.key.Load() == nil {
		return Aged{}, errNoKey
	}
	now := e.log.db.Now()
	if before.After(now.Add(aheadOfUTC)) {
		return Aged{}, badField("before", "%s is in the future, so nothing was erased. To erase all that has ended, give the present time.", before.UTC().Format(time.RFC3339))
	}
	if before.After(now) {
		before = now
	}
	e.needs = needs{before: before}
	e.done = Aged{Before: before, Kept: map[Need]store.Holdings{}}
	err := e.run(store.AllowLong(ctx))
	return e.done, err
}

// ageErasure is one EraseBefore at work.
type ageErasure struct {
	log      *Log
	actor    string       // empty for the daily run
	proceed  func() error // asked before each batch; an error stops it
	progress Progress

	needs    needs
	refusals runRefusals
	done     Aged
}

// oldKind is how conversations, or calls from outside, are found and erased.
type oldKind struct {
	next  func(context.Context, time.Time, store.AgeCursor) ([]string, store.AgeCursor, error)
	judge func(context.Context, store.Queries, string) (verdict, error)
	erase func(context.Context, *batch, string) error
}

func (e *ageErasure) run(ctx context.Context) (err error) {
	db := e.log.db
	if err := e.needs.refresh(ctx, db); err != nil {
		return err
	}
	if err := e.walk(ctx, oldKind{db.OldConversations, e.needs.ofConversation, e.conversation}); err != nil {
		return err
	}
	if err := e.walk(ctx, oldKind{db.OldCalls, e.needs.ofOutsideCall, e.outsideCall}); err != nil {
		return err
	}
	if e.done.Standing, err = db.DeleteOldStanding(ctx, e.done.Before); err != nil {
		return err
	}
	if err := db.Sweep(ctx); err != nil { // old chat sessions and costs name people too, and no server may be running
		return err
	}
	if e.done.Conversations+e.done.Calls+e.done.Standing == 0 {
		return nil
	}
	return e.log.scrub(ctx)
}

// walk chooses outside any transaction, so that what must be kept costs the writer nothing.
func (e *ageErasure) walk(ctx context.Context, kind oldKind) (err error) {
	var found, chosen []string
	size := 0
	for cursor := (store.AgeCursor{}); !cursor.Done; {
		if found, cursor, err = kind.next(ctx, e.done.Before, cursor); err != nil {
			return err
		}
		for _, id := range found {
			v, err := kind.judge(ctx, e.log.db.Queries, id)
			if err != nil {
				return err
			}
			if v.erasable() {
				chosen, size = append(chosen, id), size+v.Conversations+v.Calls
			} else if v.old {
				e.done.Kept[v.need] = e.done.Kept[v.need].Plus(v.Holdings)
			}
			if size >= eraseBatch {
				if err := e.commit(ctx, kind, chosen); err != nil {
					return err
				}
				chosen, size = nil, 0
			}
		}
	}
	return e.commit(ctx, kind, chosen)
}

func (e *ageErasure) commit(ctx context.Context, kind oldKind, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	db := e.log.db
	if err := e.proceed(); err != nil {
		return err
	}
	if err := e.needs.refresh(ctx, db); err != nil {
		return err
	}
	if err := e.refusals.catchUp(ctx, db.Queries, db.Now()); err != nil {
		return err
	}
	var b *batch
	began := time.Now()
	err := db.Tx(ctx, func(tx *store.Tx) error {
		b = &batch{tx: tx}
		for _, id := range ids {
			if err := kind.erase(ctx, b, id); err != nil {
				return err
			}
		}
		if !b.Any() {
			return nil
		}
		return e.log.finishBatch(ctx, b, &e.refusals, e.actor, approval.Erasure{Before: e.done.Before})
	})
	if err != nil {
		return err
	}
	e.done.Conversations, e.done.Calls = e.done.Conversations+b.Conversations, e.done.Calls+b.Calls
	if e.progress != nil {
		e.progress(int64(e.done.Conversations + e.done.Calls))
	}
	// Another process finds SQLite's writer free only by trying now and then.
	live.Sleep(ctx, time.Since(began))
	return ctx.Err()
}

// conversation judges one again, now that nothing can touch it.
func (e *ageErasure) conversation(ctx context.Context, b *batch, id string) error {
	if _, err := b.tx.LockConversation(ctx, id); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if v, err := e.needs.ofConversation(ctx, b.tx.Queries, id); err != nil || !v.erasable() {
		return err
	}
	return b.conversation(ctx, id)
}

func (e *ageErasure) outsideCall(ctx context.Context, b *batch, id string) error {
	c, err := b.tx.LockCall(ctx, id)
	if err != nil {
		return err
	}
	if v, err := e.needs.ofOutsideCall(ctx, b.tx.Queries, id); err != nil || !v.erasable() {
		return err
	}
	return b.call(ctx, c)
}
