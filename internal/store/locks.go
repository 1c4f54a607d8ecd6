package store

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"slices"
	"sync"
	"time"
)

// Transactions that wait for a lock must not fill the pool. One that does not
// get its lock within lockSlice rolls back and joins that lock's line, in
// memory. Only the first few of a line try again. Lines only spare
// connections: it is the database's locks that exclude.
const (
	lockSlice    = 100 * time.Millisecond
	triesOfALine = 2 // one that holds the lock, and the next
)

// Lock keeps other transactions that lock any of the same names waiting until
// this one ends. Take a transaction's names in one call, which orders them.
func (tx *Tx) Lock(ctx context.Context, names ...string) error {
	if tx.IsSQLite() {
		return nil // it has one writer
	}
	ordered := slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(lockKey(a), lockKey(b)) })
	for _, name := range slices.Compact(ordered) {
		err := tx.take(name, func() error {
			_, err := tx.reading().affect(ctx, `SELECT pg_advisory_xact_lock($1)`, lockKey(name)) // no write need go first
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func lockKey(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return int64(h.Sum64())
}

// lockOne is one for a row that stays locked until the transaction ends. The query takes its id.
func lockOne[T any](ctx context.Context, tx *Tx, fields func(*T) []any, query, id string) (v T, err error) {
	if tx.IsSQLite() {
		return one(ctx, tx.Queries, fields, query, id)
	}
	err = tx.take("row "+id, func() (err error) {
		v, err = one(ctx, tx.Queries, fields, query+` FOR NO KEY UPDATE`, id)
		return err
	})
	return v, err
}

// take asks the database for a lock, unless others of this process stand in line for it.
func (tx *Tx) take(lock string, ask func() error) error {
	if tx.yieldTo != nil && tx.yieldTo.has(lock) {
		tx.yielded = heldError{errLocked, lock}
		return tx.yielded
	}
	err := ask()
	if errors.Is(err, errLocked) {
		return heldError{err, lock}
	}
	return err
}

// heldError names the lock at which a transaction stopped. The name may hold
// a call's arguments, so it is not in the message.
type heldError struct {
	error
	lock string
}

func (e heldError) Unwrap() error { return e.error }

// heldLock reports whether a lock stopped a transaction, and which. The locks
// that a write takes by itself have no name.
func heldLock(err error) (lock string, held bool) {
	named, _ := errors.AsType[heldError](err)
	return named.lock, errors.Is(err, errLocked)
}

// lockLines has a line for each lock that transactions wait for.
type lockLines struct {
	patience time.Duration

	mu     sync.Mutex
	byLock map[string]*lockLine
}

type lockLine struct {
	*line
	members int
}

// retry stands in the lock's line, and then tries until that lock is no longer in the way.
func (ls *lockLines) retry(ctx context.Context, lock string, try func() error) error {
	l, arrived := ls.join(lock), time.Now()
	defer ls.quit(lock)
	leave, err := l.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	for l.timeLeft(ctx, arrived) > 0 {
		err := try()
		if next, held := heldLock(err); !held || next != lock {
			l.noteResult(err)
			return err
		}
		time.Sleep(lockSlice) // others may need the locks that it takes before this one
	}
	return l.stalled()
}

func (ls *lockLines) has(lock string) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byLock[lock] != nil
}

func (ls *lockLines) join(lock string) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byLock[lock] == nil {
		ls.byLock[lock] = &lockLine{line: newLine("a lock that another session holds", triesOfALine, ls.patience)}
	}
	ls.byLock[lock].members++
	return ls.byLock[lock].line
}

func (ls *lockLines) quit(lock string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byLock[lock].members--; ls.byLock[lock].members == 0 {
		delete(ls.byLock, lock)
	}
}
