package store_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

const (
	short   = 2 * time.Second
	endless = time.Hour
)

func open(t *testing.T, d dbtest.Database, patience time.Duration) *store.DB {
	t.Helper()
	log := dbtest.Log(t)
	db, err := store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL, Queue: jobs.NewQueue(log), Log: log, Patience: patience})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// increment adds one to the setting of a lock's name, which only the lock makes safe.
func increment(ctx context.Context, tx *store.Tx, name string) error {
	if err := tx.Lock(ctx, name); err != nil {
		return err
	}
	was, err := tx.InitSetting(ctx, name, "0")
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(was)
	if err != nil {
		return err
	}
	return tx.SetSetting(ctx, name, strconv.Itoa(n+1))
}

func setting(t *testing.T, db *store.DB, name string) string {
	t.Helper()
	value, err := db.Setting(t.Context(), name)
	require.NoError(t, err)
	return value
}

// freeze stops a transaction that has incremented "total". thaw lets it try to commit.
func freeze(t *testing.T, db *store.DB) (thaw func() error) {
	holding, thawed, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		ended <- db.Tx(context.Background(), func(tx *store.Tx) error {
			err := increment(t.Context(), tx, "total")
			close(holding)
			<-thawed
			return err
		})
	}()
	<-holding
	thaw = sync.OnceValue(func() error { close(thawed); return <-ended })
	t.Cleanup(func() { _ = thaw() }) // a test that cares has looked
	return thaw
}

func TestWaitersForOneLockLeaveThePoolToOthers(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	healthy, thaw := open(t, d, endless), freeze(t, open(t, d, endless))
	ctx, cancel := context.WithTimeout(t.Context(), apptest.Patience)
	defer cancel()
	var waiters errgroup.Group
	var begun sync.WaitGroup
	for range 100 {
		begun.Add(1)
		begin := sync.OnceFunc(begun.Done)
		waiters.Go(func() error {
			defer begin()
			return healthy.Tx(ctx, func(tx *store.Tx) error { begin(); return increment(ctx, tx, "total") })
		})
	}
	begun.Wait()

	require.NoError(t, healthy.Tx(ctx, func(tx *store.Tx) error { return increment(ctx, tx, "other") }))
	assert.Equal(t, "1", setting(t, healthy, "other"))
	assert.Empty(t, setting(t, healthy, "total"))

	require.NoError(t, thaw())
	require.NoError(t, waiters.Wait())
	assert.Equal(t, "101", setting(t, healthy, "total"))
}

func TestAFrozenServerLosesItsLockAndItsChange(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	healthy, thaw := open(t, d, apptest.Patience), freeze(t, open(t, d, short))
	require.NoError(t, healthy.Tx(t.Context(), func(tx *store.Tx) error { return increment(t.Context(), tx, "total") }))
	require.ErrorIs(t, thaw(), approval.ErrNoDatabase)
	assert.Equal(t, "1", setting(t, healthy, "total"))
}

func TestWaitingForALockHasADeadline(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		db := open(t, d, short)
		freeze(t, open(t, d, endless))
		var waiters sync.WaitGroup
		for range 30 {
			waiters.Go(func() {
				err := db.Tx(t.Context(), func(tx *store.Tx) error { return increment(t.Context(), tx, "total") })
				assert.ErrorIs(t, err, approval.ErrNoDatabase)
			})
		}
		waiters.Wait()
	})
}

func TestLocksExcludeWhileTransactionsStartAgain(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	servers := []*store.DB{open(t, d, apptest.Patience), open(t, d, apptest.Patience)}
	var all errgroup.Group
	for i := range 60 {
		all.Go(func() error {
			return servers[i%2].Tx(t.Context(), func(tx *store.Tx) error {
				if err := increment(t.Context(), tx, fmt.Sprint("group ", i%3)); err != nil {
					return err
				}
				err := increment(t.Context(), tx, "total")
				if err == nil && i%20 == 0 {
					time.Sleep(300 * time.Millisecond) // long enough for the others to roll back
				}
				return err
			})
		})
	}
	require.NoError(t, all.Wait())
	assert.Equal(t, "60", setting(t, servers[0], "total"))
	assert.Equal(t, "20", setting(t, servers[0], "group 1"))
}

func TestUpkeepGetsAConnectionWhenAllAreTaken(t *testing.T) {
	t.Parallel()
	db := open(t, dbtest.Postgres(t), endless)
	release, inside := make(chan struct{}), make(chan struct{}, 30)
	var busy errgroup.Group
	for range cap(inside) {
		busy.Go(func() error {
			return db.Tx(t.Context(), func(*store.Tx) error { inside <- struct{}{}; <-release; return nil })
		})
	}
	apptest.Eventually(t, "the pool is full", func() bool { return len(inside) >= 10 })
	require.NoError(t, db.Upkeep(t.Context(), func(tx *store.Tx) error { return increment(t.Context(), tx, "beats") }))
	assert.Equal(t, "1", setting(t, db, "beats"))
	close(release)
	require.NoError(t, busy.Wait())
}
