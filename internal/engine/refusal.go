package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// logRefusal records an attempt to decide that failed for lack of authority,
// and passes the error on.
func (e *Engine) logRefusal(ctx context.Context, a approval.Actor, subject string, refusal error) error {
	if code := approval.CodeOf(refusal); code != approval.Forbidden && code != approval.NotFound {
		return refusal
	}
	attempt := approval.Event{Type: approval.EventRefused, Actor: a.Email, Subject: approval.Name(subject), Detail: refusal.Error()}
	ctx = context.WithoutCancel(ctx) // hanging up must not keep an attempt out of the log
	if a.Guest != nil {              // their id could pass for a colleague's
		attempt.Actor, attempt.Detail = a.Guest.Via, "In a chat session: "+attempt.Detail
		// Or anyone on the application's site could fill the log.
		if _, err := e.db.OwnersOf(ctx, attempt.Subject); errors.Is(err, store.ErrNotFound) {
			return refusal
		}
	}
	err := e.db.Tx(ctx, func(tx *store.Tx) error {
		event := attempt
		err := holdSubject(ctx, tx, event)
		if errors.Is(err, store.ErrNotFound) {
			event, err = withoutErasedID(ctx, tx, event)
		}
		if err == nil {
			_, err = tx.Log(event)
		}
		return err
	})
	return cmp.Or(err, refusal)
}

// holdSubject returns ErrNotFound if a refusal's call or run is unknown or erased. If that is the
// actor's own, it keeps an erasure waiting until the refusal is logged, so that both go together.
func holdSubject(ctx context.Context, tx *store.Tx, refusal approval.Event) error {
	owners, err := tx.OwnersOf(ctx, refusal.Subject)
	if err != nil || !owners.AskedBy(refusal.Actor) {
		return err
	}
	if owners.ConversationID != "" {
		_, err := tx.LockConversation(ctx, owners.ConversationID)
		return err
	}
	c, err := tx.LockCall(ctx, refusal.Subject)
	if err == nil && c.Requester == approval.Erased {
		return store.ErrNotFound
	}
	return err
}

// withoutErasedID keeps a requester's stale button from saying whose an erased call was.
// An erased run leaves no row to tell it by, and an address may be an erased person's.
func withoutErasedID(ctx context.Context, tx *store.Tx, refusal approval.Event) (approval.Event, error) {
	_, err := tx.Call(ctx, approval.CallIDIn(refusal.Subject))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return refusal, err
	}
	if err == nil || approval.IsRunID(refusal.Subject) || strings.Contains(refusal.Subject, "@") {
		refusal.Subject, refusal.Detail = "", "There is no such call or run, or it was erased."
	}
	return refusal, nil
}
