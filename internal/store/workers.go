package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// A running job is leased: its server renews the lease while it works, and any
// server requeues a job whose lease ran out. River's own rescue goes by a
// job's longest possible duration, which for a run is many minutes.
const (
	leaseSeconds = 15
	leaseRenewal = 3 * time.Second
)

// Serve makes this process a server of the database. On SQLite there can be
// only one, so whatever is still marked as running was left by a crash.
func (db *DB) Serve(ctx context.Context) error {
	if db.dialect.serving == nil {
		return nil
	}
	release, err := db.dialect.serving()
	if err != nil {
		return err
	}
	db.closers = append(db.closers, release)
	db.watchCommands()
	return db.Tx(ctx, func(tx *Tx) error {
		if err := tx.exec(ctx, `DELETE FROM river_leader`); err != nil {
			return err
		}
		return tx.exec(ctx, `UPDATE river_job SET state = 'available' WHERE state = 'running'`)
	})
}

// Work starts running jobs, also those on the queues of the given destinations
// of notifications. stop cancels their contexts and waits for them.
func (db *DB) Work(ctx context.Context, workers *river.Workers, destinations ...string) (stop func(context.Context) error, err error) {
	leases := &leases{db: db, held: map[*rivertype.JobRow]struct{}{}}
	queues := map[string]river.QueueConfig{
		QueueWork:      {MaxWorkers: 5000},
		QueueDeadlines: {MaxWorkers: 16},
		QueueNotify:    {MaxWorkers: 8},
	}
	for _, queue := range destinations {
		queues[queue] = river.QueueConfig{MaxWorkers: 8}
	}
	client, err := db.newJobClient(&river.Config{
		Workers:                     workers,
		Queues:                      queues,
		FetchCooldown:               time.Millisecond,
		FetchPollInterval:           500 * time.Millisecond,
		FetchOnlyKnownKinds:         true, // during an upgrade, leave the others to newer servers
		JobTimeout:                  -1,   // models, tools and mail servers have their own
		CompletedJobRetentionPeriod: time.Minute,
		Middleware:                  []rivertype.Middleware{river.WorkerMiddlewareFunc(leases.hold)},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if err := client.Start(ctx); err != nil {
		cancel()
		return nil, fmt.Errorf("start jobs: %w", err)
	}
	var renewing sync.WaitGroup
	renewing.Go(func() { leases.keep(ctx) })
	return func(ctx context.Context) error {
		defer renewing.Wait()
		defer cancel()
		return client.StopAndCancel(ctx)
	}, nil
}

type leases struct {
	db   *DB
	mu   sync.Mutex
	held map[*rivertype.JobRow]struct{}
}

func (l *leases) hold(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	l.mu.Lock()
	l.held[job] = struct{}{}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		delete(l.held, job)
		l.mu.Unlock()
	}()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return river.JobSnooze(0) // shutting down is not the job's failure
	}
	return err
}

func (l *leases) keep(ctx context.Context) {
	ticker := time.NewTicker(leaseRenewal)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := l.db.Tx(ctx, func(tx *Tx) error { return l.renew(ctx, tx) }); err != nil && ctx.Err() == nil {
			l.db.log.Warn("could not renew the leases of running jobs", "error", err)
		}
	}
}

func (l *leases) renew(ctx context.Context, tx *Tx) error {
	ids := []string{"0"}
	l.mu.Lock()
	for job := range l.held {
		ids = append(ids, strconv.FormatInt(job.ID, 10))
	}
	l.mu.Unlock()
	// Rows that are locked are being finished; waiting for them could deadlock.
	older := func(seconds int, also string) string {
		return `id IN (SELECT id FROM river_job WHERE state = 'running' AND attempted_at < ` +
			fmt.Sprintf(tx.dialect.secondsAgo, seconds) + also + tx.dialect.skipLocked + `)`
	}
	err := tx.exec(ctx, `UPDATE river_job SET attempted_at = `+fmt.Sprintf(tx.dialect.secondsAgo, 0)+
		` WHERE `+older(1, ` AND id IN (`+strings.Join(ids, ",")+`)`))
	if err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE river_job SET state = 'available' WHERE `+older(leaseSeconds, ""))
}
