package engine

import (
	"context"
	"errors"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Request is one that its sender may repeat under an idempotency key.
// The operation and the body's parts are hashed and stored, so they must stay
// the same from one release to the next.
type Request struct {
	Operation string
	Key       string // empty for none
	Body      []string
}

// With adds a profile to the body, which without one stays as it was released.
// An empty one counts: it clears a conversation's, where none keeps it.
func (r Request) With(profile approval.Profile) Request {
	if profile != nil {
		r.Body = append(r.Body, approval.Hash(profile.Pairs()...))
	}
	return r
}

// ErrKeyReused refuses a request whose key has already made something else.
var ErrKeyReused = approval.Errorf(approval.Conflict, "This Idempotency-Key was already used for a different request.")

// Once calls create unless the request was made before, and returns the id of
// the record that it gave the first time.
func (tx *Tx) Once(ctx context.Context, a approval.Actor, r Request, create func() (string, error)) (string, error) {
	if r.Key == "" {
		return create()
	}
	if len(r.Key) > approval.MaxName {
		return "", approval.Errorf(approval.BadRequest, "The Idempotency-Key is longer than %d bytes.", approval.MaxName)
	}
	if a.Guest != nil {
		r.Operation += " at " + a.Guest.Agent
	}
	key, body := approval.Hash(a.Key(), r.Operation, r.Key), approval.Hash(r.Body...)
	if err := tx.Lock(ctx, key); err != nil {
		return "", err
	}
	switch first, err := tx.Remembered(ctx, key); {
	case err == nil && first.RequestSHA256 == body:
		return first.RecordID, nil
	case err == nil:
		return "", ErrKeyReused
	case !errors.Is(err, store.ErrNotFound):
		return "", err
	}
	id, err := create()
	if err != nil {
		return "", err
	}
	return id, tx.Remember(ctx, key, store.Remembered{RequestSHA256: body, RecordID: id})
}

// SeenBefore records an event about a call, and reports whether it was recorded already. It is for a door to which an
// event may be delivered twice: one that was refused the first time must not succeed the second.
func (e *Engine) SeenBefore(ctx context.Context, callID, event string) (seen bool, err error) {
	err = e.Tx(ctx, e.policy.Snapshot(), func(tx *Tx) error {
		seen = true
		_, err := tx.Once(ctx, approval.Actor{}, Request{Operation: "event", Key: event}, func() (string, error) {
			seen = false
			return approval.Name(callID), nil
		})
		return err
	})
	return seen, err
}
