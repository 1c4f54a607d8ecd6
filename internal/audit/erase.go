package audit

import (
	"context"
	"errors"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Erase removes a requester's conversations, the content of their calls, the standing approvals for those, and
// what else would tell whose they were. It keeps calls that have not ended, and the whole of their conversations.
// It refuses a name that matches nobody and was never erased, which is likely mistyped.
func (l *Log) Erase(ctx context.Context, requester string) (Erased, error) {
	if l.key.Load() == nil {
		return Erased{}, errNoKey
	}
	ctx = store.AllowLong(ctx)
	e := personErasure{log: l, person: personOf(requester)}
	if e.person == "" || e.person == approval.Erased {
		return Erased{}, errNobody(e.person)
	}
	past, err := l.ErasuresOf(ctx, e.person)
	if err != nil {
		return Erased{}, err
	}
	hasAccount, err := l.hasAccount(ctx, e.person)
	if err != nil {
		return Erased{}, err
	}
	for _, spelling := range approval.Spellings(e.person) {
		if err := e.holdings(ctx, spelling); err != nil {
			return e.done, err
		}
	}
	if err := e.traces(ctx, past, hasAccount); err != nil {
		return e.done, err
	}
	if e.done.Kept, err = l.HoldingsOf(ctx, e.person); err != nil {
		return e.done, err
	}
	if e.done == (Erased{}) && len(past) == 0 && !hasAccount {
		return e.done, errNobody(e.person)
	}
	return e.done, l.scrub(ctx)
}

func errNobody(person string) error {
	return approval.Errorf(approval.NotFound, "No account, conversation or call belongs to %q, so nothing was erased.", person)
}

func (l *Log) hasAccount(ctx context.Context, person string) (bool, error) {
	for _, spelling := range approval.Spellings(person) {
		if _, err := l.db.User(ctx, spelling); !errors.Is(err, store.ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}

// personErasure is one Erase at work.
type personErasure struct {
	log      *Log
	person   string
	refusals runRefusals
	done     Erased
}

// commit runs one batch, and logs it if it erased anything.
func (e *personErasure) commit(ctx context.Context, erase func(*batch) error) error {
	var b *batch
	err := e.log.db.Tx(ctx, func(tx *store.Tx) error {
		b = &batch{tx: tx}
		if err := erase(b); err != nil || !b.Any() {
			return err
		}
		mark, err := newMark(ctx, tx, e.person)
		if err != nil {
			return err
		}
		return e.log.finishBatch(ctx, b, &e.refusals, approval.CommandLine, approval.Erasure{Person: mark})
	})
	if err == nil {
		e.done.add(b.Erased)
	}
	return err
}

// holdings erases what is stored under one spelling of the person.
func (e *personErasure) holdings(ctx context.Context, requester string) error {
	db := e.log.db
	conversations, err := db.ConversationIDs(ctx, requester)
	if err != nil {
		return err
	}
	calls, err := db.FinishedOutsideCallIDs(ctx, requester)
	if err != nil {
		return err
	}
	if len(conversations) > 0 {
		if err := e.refusals.catchUp(ctx, db.Queries, db.Now()); err != nil {
			return err
		}
	}
	for more := true; more; more = len(conversations)+len(calls) > 0 { // with neither, there may be standing approvals
		n := min(len(conversations), eraseBatch)
		m := min(len(calls), eraseBatch-n)
		if err := e.commit(ctx, func(b *batch) error { return b.ofRequester(ctx, requester, conversations[:n], calls[:m]) }); err != nil {
			return err
		}
		conversations, calls = conversations[n:], calls[m:]
	}
	return nil
}

func (b *batch) ofRequester(ctx context.Context, requester string, conversations, calls []string) error {
	for _, id := range conversations {
		if err := b.conversation(ctx, id); err != nil {
			return err
		}
	}
	for _, id := range calls {
		if err := b.outsideCall(ctx, id); err != nil {
			return err
		}
	}
	sessions, err := b.tx.DeleteChatSessions(ctx, requester)
	if err != nil {
		return err
	}
	// After the calls, and in every batch: one may have been given with a call that has only just ended.
	if b.Standing, err = b.tx.EraseStanding(ctx, requester); err != nil {
		return err
	}
	budgets, err := b.tx.ForgetCosts(ctx, requester)
	if !b.Any() { // beside anything else that was erased they are not counted
		b.Traces = sessions + budgets
	}
	return err
}

// HoldingsOf counts the conversations and calls that are stored of a requester, however their address is spelled.
func (l *Log) HoldingsOf(ctx context.Context, requester string) (all store.Holdings, err error) {
	for _, spelling := range approval.Spellings(personOf(requester)) {
		held, err := l.db.HoldingsOf(ctx, spelling)
		if err != nil {
			return all, err
		}
		all = all.Plus(held)
	}
	return all, nil
}
