package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

const (
	sealEvery = 500 * time.Millisecond
	batchSize = 1024 // events in one transaction, which on SQLite holds the writer
	sealLock  = "audit seal"
)

// ErrDiverged means that the database no longer holds the history that was signed.
var ErrDiverged = errors.New("the audit log does not match its last signed checkpoint")

var errNoKey = errors.New("the audit key is not loaded")

// KeepSealed seals new events until ctx ends, and once more then. Every server
// may run it, and it writes nothing while there is nothing to seal.
func (l *Log) KeepSealed(ctx context.Context) {
	tick := time.NewTicker(sealEvery)
	defer tick.Stop()
	var reported string
	l.caughtUp.Store(new(time.Now()))
	for ctx.Err() == nil {
		switch err := l.sealInForce(ctx); {
		case err == nil:
			reported = ""
			l.caughtUp.Store(new(time.Now()))
		case ctx.Err() == nil && err.Error() != reported:
			reported = err.Error()
			l.log.Error(l.sealTrouble(), "error", err)
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.db.Patience()/2)
	defer cancel()
	if err := l.Seal(ctx); err != nil && l.KeyReplaced() == nil {
		l.log.Error("the last audit events were not sealed", "error", err)
	}
}

// sealInForce is Seal, but notices a rotation also when other servers leave it nothing to seal.
func (l *Log) sealInForce(ctx context.Context) error {
	_, _, err := l.keyInForce(ctx, l.db.Queries)
	if replaced, is := errors.AsType[*ReplacedError](err); is || err == nil {
		l.replaced.Store(replaced)
	}
	if err != nil {
		return err
	}
	return l.Seal(ctx)
}

func (l *Log) sealTrouble() string {
	if l.KeyReplaced() != nil {
		return "this server has stopped sealing until it gets the new audit key; events are kept, and any server with that key seals them"
	}
	return "audit events are not being sealed"
}

// KeyReplaced returns a ReplacedError while KeepSealed lacks the key in force.
func (l *Log) KeyReplaced() error {
	if replaced := l.replaced.Load(); replaced != nil {
		return replaced
	}
	return nil
}

// SealLag returns how long ago KeepSealed last found every event sealed; normally under a second.
func (l *Log) SealLag() time.Duration {
	if at := l.caughtUp.Load(); at != nil {
		return time.Since(*at)
	}
	return 0
}

// Seal seals every event committed so far.
func (l *Log) Seal(ctx context.Context) error {
	waiting, err := l.db.UnsealedEnvelopes(ctx, 1)
	for more := len(waiting) > 0; more && err == nil; {
		more, err = l.sealBatch(ctx)
	}
	return err
}

// sealBatch seals in one transaction, and remembers what it signed.
func (l *Log) sealBatch(ctx context.Context) (more bool, err error) {
	l.sealing.Lock()
	defer l.sealing.Unlock()
	var s signedTree
	err = l.db.Tx(ctx, func(tx *store.Tx) (err error) {
		s, more, err = l.sealNext(ctx, tx)
		return err
	})
	if err == nil {
		l.signed.Store(&s.checkpoint)
	}
	return more, err
}

// Checkpoint seals what waits, and returns the signed checkpoint.
func (l *Log) Checkpoint(ctx context.Context) (string, error) {
	s, err := l.checkpoint(ctx)
	return s.signed, err
}

// Signed is a checkpoint with its signature.
type Signed struct {
	proof.Checkpoint
	Note string // the text to keep
	Key  string // the public key that signed it
}

// Latest is Checkpoint, with what the checkpoint says.
func (l *Log) Latest(ctx context.Context) (Signed, error) {
	s, err := l.checkpoint(ctx)
	if err != nil {
		return Signed{}, err
	}
	return Signed{s.checkpoint, s.signed, s.key.public}, nil
}

func (l *Log) checkpoint(ctx context.Context) (signedTree, error) {
	if err := l.Seal(ctx); err != nil {
		return signedTree{}, err
	}
	return l.signedTree(ctx, l.db.Queries)
}

// sealedSoFar is checkpoint for a reader, which a server that lacks the new key can still serve.
func (l *Log) sealedSoFar(ctx context.Context) (proof.Checkpoint, error) {
	if err := l.Seal(ctx); err != nil && !isReplaced(err) {
		return proof.Checkpoint{}, err
	}
	s, err := l.signedTree(ctx, l.db.Queries)
	if isReplaced(err) {
		err = nil
	}
	return s.checkpoint, err
}

// sealNext seals one batch, and reports whether more may wait.
func (l *Log) sealNext(ctx context.Context, tx *store.Tx) (s signedTree, more bool, err error) {
	if err := tx.Lock(ctx, sealLock); err != nil {
		return s, false, err
	}
	if s, err = l.signedTree(ctx, tx.Queries); err != nil {
		return s, false, err
	}
	batch, err := tx.UnsealedEnvelopes(ctx, batchSize)
	if err != nil || len(batch) == 0 {
		return s, false, err
	}
	s.checkpoint, err = extend(ctx, tx, s.key, &s.tree, batch)
	return s, len(batch) == batchSize, err
}

// extend adds events to the tree, and signs it.
func extend(ctx context.Context, tx *store.Tx, key *signingKey, tree *proof.Tree, batch []approval.Record) (proof.Checkpoint, error) {
	from := tree.Size()
	for i := range batch {
		r := &batch[i]
		r.Seq, r.SealedAt = tree.Size(), tx.Now
		r.Hashes = tree.Append(proof.Leaf(r.Envelope))
	}
	if err := tx.Seal(ctx, batch); err != nil {
		return proof.Checkpoint{}, err
	}
	if err := tx.CountDecisions(ctx, from, tree.Size()); err != nil {
		return proof.Checkpoint{}, err
	}
	return sign(ctx, tx, key, tree)
}

func sign(ctx context.Context, tx *store.Tx, key *signingKey, tree *proof.Tree) (proof.Checkpoint, error) {
	c := proof.Checkpoint{Size: tree.Size(), Root: tree.Root(), Time: tx.Now}
	signed, err := c.Sign(key)
	if err != nil {
		return c, err
	}
	return c, tx.SetCheckpoint(ctx, signed)
}

type signedTree struct {
	signed     string
	checkpoint proof.Checkpoint
	tree       proof.Tree
	key        *signingKey // nil beside a ReplacedError
}

// signedTree loads the tree, provided that it is the one last signed. Growing
// only that tree means that no later signature ever vouches for a changed event.
func (l *Log) signedTree(ctx context.Context, q store.Queries) (s signedTree, err error) {
	key, head, keyErr := l.keyInForce(ctx, q)
	var public string
	if replaced, is := errors.AsType[*ReplacedError](keyErr); is {
		public = replaced.Current // the seal can still be checked
	} else if keyErr != nil {
		return s, keyErr
	} else {
		public = key.public
	}
	s.signed, s.key = head.Checkpoint, key
	if s.checkpoint, err = proof.OpenCheckpoint(head.Checkpoint, public); err != nil {
		return s, fmt.Errorf("%w: %w", ErrDiverged, err)
	}
	if head.Next != s.checkpoint.Size {
		return s, fmt.Errorf("%w: it has %d sealed events, not %d", ErrDiverged, head.Next, s.checkpoint.Size)
	}
	if s.tree, err = treeOf(ctx, q, s.checkpoint); err != nil {
		return s, err
	}
	// A genuine older checkpoint may have been put back, with the log cut to fit.
	if seen := l.signed.Load(); seen != nil && seen.Root != s.checkpoint.Root {
		_, err = treeOf(ctx, q, *seen)
	}
	return s, cmp.Or(err, keyErr)
}

func treeOf(ctx context.Context, q store.Queries, c proof.Checkpoint) (proof.Tree, error) {
	tree, err := proof.LoadTree(c.Size, func(seq int64) ([]byte, error) { return q.TreeHashes(ctx, seq) })
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, proof.ErrHashes) || err == nil && tree.Root() != c.Root {
		return tree, fmt.Errorf("%w: its first %d events are not those that were signed", ErrDiverged, c.Size)
	}
	return tree, err
}
