package audit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// ReplacedError means that this process has only a retired key. Nothing is wrong with the log.
type ReplacedError struct {
	At      time.Time
	Current string // the public key in force
	cause   error  // why the key file could not be read
}

func (e *ReplacedError) Error() string {
	text := fmt.Sprintf("the audit key here was replaced at %s, and the log is now signed by %s; put that key's secret in %s, or in %s if that is set",
		e.At.UTC().Format(time.RFC3339), e.Current, KeyFile, KeyVariable)
	if e.cause != nil {
		text += " (" + e.cause.Error() + ")"
	}
	return text
}

// Unwrap gives the reason that a page or the API shows.
func (e *ReplacedError) Unwrap() error {
	return approval.Errorf(approval.Conflict, "The audit key was replaced, and this server cannot sign until it has the new one.")
}

func isReplaced(err error) bool {
	_, is := errors.AsType[*ReplacedError](err)
	return is
}

// chainOf returns the keys that the log's rotations link to a trusted one.
func chainOf(ctx context.Context, q store.Queries, trusted string) (proof.Chain, error) {
	events, err := q.Rotations(ctx, 0, math.MaxInt64)
	return proof.ChainOf(trusted, events), err
}

// keyInForce returns the log's end, and the key that must have signed it. After a rotation
// it takes up the new key from the data directory, or returns a ReplacedError with the head.
func (l *Log) keyInForce(ctx context.Context, q store.Queries) (*signingKey, store.Head, error) {
	key := l.key.Load() // before the head, so that it is not the newer of the two
	if key == nil {
		return nil, store.Head{}, errNoKey
	}
	head, err := q.Head(ctx)
	if err != nil {
		return nil, head, err
	}
	events, err := q.Rotations(ctx, key.since, head.Next)
	if err != nil || len(events) == 0 {
		return key, head, err
	}
	next, chain := *key, proof.ChainOf(key.public, events)
	if rotation, replaced := chain.Replaced(key.public); replaced {
		found, err := key.files.find(chain.Current)
		if found == nil {
			return nil, head, &ReplacedError{rotation.At, chain.Current, err}
		}
		next.Signer, next.public, next.secret, next.fromEnv = found.Signer, found.public, found.secret, false
	}
	next.since = events[len(events)-1].Seq + 1
	if l.key.CompareAndSwap(key, &next) && next.public != key.public {
		l.log.Info("the audit key was rotated, and the new one is in use", "key", next.public)
	}
	return &next, head, nil
}

// signErasure signs with the key in force, and keeps it so until the transaction
// ends. The erasure is therefore sealed before the next rotation.
func (l *Log) signErasure(ctx context.Context, tx *store.Tx, events []int64) (string, error) {
	if err := tx.Lock(ctx, keyLock); err != nil {
		return "", err
	}
	key, _, err := l.keyInForce(ctx, tx.Queries)
	if err != nil {
		return "", err
	}
	return proof.SignErasure(key, events)
}
