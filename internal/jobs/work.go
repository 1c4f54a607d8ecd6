package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// workersOf returns how many of a queue's jobs run at once.
func workersOf(queue string) int {
	switch queue {
	case QueueWork:
		return 4000
	case queueAtOnce:
		return 1000
	case QueueDeadlines:
		return 16
	}
	return 8
}

// Work starts running jobs, also those on the queues of the given destinations
// of notifications. On SQLite, call the database's Serve first. stop cancels
// the jobs' contexts and waits for them.
func (q *Queue) Work(ctx context.Context, workers *river.Workers, destinations ...string) (stop func() error, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.recoverFromCrash(ctx); err != nil {
		return nil, err
	}
	for _, name := range append([]string{QueueWork, queueAtOnce, QueueDeadlines, QueueNotify}, destinations...) {
		q.activity.add(name)
	}
	queues := map[string]river.QueueConfig{}
	for _, name := range q.activity.queueNames() {
		queues[name] = river.QueueConfig{MaxWorkers: workersOf(name)}
	}
	q.worker, err = q.newClient(&river.Config{
		Workers:                     workers,
		Queues:                      queues,
		FetchCooldown:               time.Millisecond,
		FetchPollInterval:           500 * time.Millisecond,
		FetchOnlyKnownKinds:         true, // during an upgrade, leave the others to newer servers
		JobTimeout:                  -1,   // models, tools and mail servers have their own
		CompletedJobRetentionPeriod: time.Minute,
		CancelledJobRetentionPeriod: keepGivenUp,
		DiscardedJobRetentionPeriod: keepGivenUp,
		RetryPolicy:                 retries{q.db},
		Middleware:                  []rivertype.Middleware{river.WorkerMiddlewareFunc(q.run)},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if err := q.worker.Start(ctx); err != nil {
		cancel()
		return nil, fmt.Errorf("start jobs: %w", err)
	}
	q.handed.setOpen(true)
	var renewing sync.WaitGroup
	renewing.Go(func() { q.keepLeases(ctx) })
	return func() error {
		defer renewing.Wait()
		defer cancel()
		q.handed.setOpen(false)
		return errors.Join(q.stop(ctx), q.giveBack(ctx))
	}, nil
}

func (q *Queue) run(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) error {
	q.activity.begin(job)
	defer q.activity.end(job)
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return Snooze(0) // shutting down is not the job's failure
	}
	if p, ok := errors.AsType[postponed](err); ok {
		job.ScheduledAt = q.db.QueueTime().Add(p.wait) // for NextRetry, which River gives this row but not the error
	}
	return err
}

// stop waits for every running job, but not long for River to write down that
// they ended: if it cannot, their leases run out and they are looked at again.
func (q *Queue) stop(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- q.worker.StopAndCancel(ctx) }()
	patience := q.db.Patience() / 4
	for busyAt := time.Now(); time.Since(busyAt) < patience; {
		select {
		case err := <-stopped:
			return err
		case <-time.After(patience / 10):
		}
		if len(q.activity.runningIDs()) > 0 {
			busyAt = time.Now()
		}
	}
	q.log.Warn("stopping without the database; the next server looks at the last jobs again")
	return nil
}

// AddQueues starts working those of the queues that are not worked yet.
func (q *Queue) AddQueues(names ...string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, name := range names {
		if !q.activity.add(name) || q.worker == nil {
			continue
		}
		if err := q.worker.Queues().Add(name, river.QueueConfig{MaxWorkers: workersOf(name)}); err != nil {
			// River keeps a queue that failed to start, and would refuse the next try.
			q.activity.remove(name)
			return errors.Join(fmt.Errorf("work the queue %s: %w", name, err), q.worker.Queues().Remove(context.Background(), name))
		}
	}
	return nil
}

// Pause keeps this process from fetching any job but those of deadlines, or
// lets it again. Running jobs go on, and other servers are not affected.
func (q *Queue) Pause(paused bool) {
	if was := q.activity.paused.Swap(paused); was && !paused {
		q.signal.send(q.activity.queueNames()...)
	}
}
