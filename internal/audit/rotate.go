package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// keyLock keeps a rotation apart from the transactions that log something signed.
const keyLock = "audit key"

// ErrNeedsNewKey means that a key from the environment has no place in which Rotate could keep a new one.
var ErrNeedsNewKey = errors.New("the audit key comes from " + KeyVariable + ", which this command cannot change")

var errRotatedMeanwhile = errors.New("another rotation has just replaced the key, so this one changed nothing")

// Rotated says what a rotation did.
type Rotated struct {
	proof.Rotation
	KeyFile, RetiredFile string // where the two secrets are now; empty if the key comes from the environment
}

// Rotate replaces the key with the secret in a file or, without one, with a new secret.
// If it returns a rotation beside an error, the key was replaced.
func (l *Log) Rotate(ctx context.Context, newKeyFile string) (done Rotated, err error) {
	old := l.key.Load()
	if old == nil {
		return done, errNoKey
	}
	next, err := l.successor(ctx, old, newKeyFile)
	if err != nil {
		return done, err
	}
	if err := l.Seal(ctx); err != nil { // any backlog, in transactions of the usual size
		return done, err
	}
	if !old.fromEnv {
		if err := saveKey(old.files.next(next.public), next.secret); err != nil {
			return done, err
		}
	}
	if done.Rotation, err = l.commitRotation(ctx, old, next); err != nil {
		// After any other error it may have committed, and a key that was supplied may be another rotation's too.
		if refused := errors.Is(err, errRotatedMeanwhile) || errors.Is(err, ErrDiverged); refused && newKeyFile == "" {
			err = errors.Join(err, os.Remove(old.files.next(next.public)))
		}
		return Rotated{}, err
	}
	next.files, next.fromEnv = old.files, old.fromEnv
	l.key.Store(next)
	if old.fromEnv {
		return done, nil
	}
	if err := l.installKey(ctx, old.files); err != nil {
		return done, fmt.Errorf("the key was replaced by %s, but its secret is still in %s, where servers find it; move it to %s: %w",
			next.public, old.files.next(next.public), KeyFile, err)
	}
	done.KeyFile, done.RetiredFile = old.files.current(), old.files.retired(old.public)
	return done, nil
}

func (l *Log) successor(ctx context.Context, old *signingKey, path string) (*signingKey, error) {
	switch {
	case path == "" && old.fromEnv:
		return nil, ErrNeedsNewKey
	case path == "":
		return deriveKey(KeyFile, newSecret())
	}
	next, err := readKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; it must hold the new secret, at least %d random characters", path, minSecret)
	} else if err != nil {
		return nil, err
	}
	chain, err := chainOf(ctx, l.db.Queries, old.public)
	if err == nil && chain.Has(next.public) {
		err = fmt.Errorf("%s holds a key that this log has or has had; a rotation needs a new one", path)
	}
	return next, err
}

// commitRotation seals all that the old key has signed, and then the rotation as
// the very next event, under the new key's first checkpoint.
func (l *Log) commitRotation(ctx context.Context, old, next *signingKey) (r proof.Rotation, err error) {
	l.sealing.Lock()
	defer l.sealing.Unlock()
	err = l.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, keyLock, sealLock); err != nil {
			return err
		}
		tree, err := l.sealAll(ctx, tx, old)
		if err != nil {
			return err
		}
		r = proof.Rotation{OldKey: old.public, NewKey: next.public, Root: tree.Root(), Seq: tree.Size(), At: tx.Now}
		data, err := r.Sign(old, next)
		if err != nil {
			return err
		}
		event, err := tx.LogNow(ctx, approval.Event{
			Type: approval.EventKeyRotated, Actor: approval.CommandLine, Data: data,
			Detail: fmt.Sprintf("The audit key %s was replaced by %s.", keyID(old.public), keyID(next.public)),
		})
		if err != nil {
			return err
		}
		if _, err := extend(ctx, tx, next, &tree, []approval.Record{event}); err != nil {
			return err
		}
		// Only a checkpoint from after the rotation exposes a fork by the old key, so one leaves at once.
		if err := tx.ForgetCheckpointsQueued(ctx); err != nil {
			return err
		}
		return tx.SetSetting(ctx, keySetting, next.public)
	})
	return r, err
}

// sealAll returns the tree with every event so far, provided that the key is still in force.
func (l *Log) sealAll(ctx context.Context, tx *store.Tx, key *signingKey) (proof.Tree, error) {
	for {
		s, more, err := l.sealNext(ctx, tx)
		if isReplaced(err) || err == nil && s.key.public != key.public {
			return s.tree, errRotatedMeanwhile
		}
		if err != nil || !more {
			return s.tree, err
		}
	}
}

// installKey moves the key in force to its file. The lock keeps a slow rotation from undoing a later one's.
func (l *Log) installKey(ctx context.Context, files keyFiles) error {
	return l.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, keyLock); err != nil {
			return err
		}
		public, err := tx.Setting(ctx, keySetting)
		if err != nil {
			return err
		}
		return files.install(public)
	})
}
