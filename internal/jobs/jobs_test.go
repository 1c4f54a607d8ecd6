package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// note is a job that its server writes down. Its name says how the first try ends.
type note struct{ Name, Queue string }

func (note) Kind() string                   { return "note" }
func (n note) InsertOpts() river.InsertOpts { return jobs.UntilDone(n.Queue) }

type server struct {
	*jobs.Queue
	t  *testing.T
	db *store.DB

	mu    sync.Mutex
	tried []string
}

func serve(t *testing.T, d dbtest.Database) *server {
	s := &server{Queue: jobs.NewQueue(dbtest.Log(t)), t: t}
	var err error
	s.db, err = store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL, Queue: s.Queue, Log: dbtest.Log(t), Patience: 4 * time.Second})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.db.Close()) })
	workers := river.NewWorkers()
	jobs.Add(workers, s.work)
	stop, err := s.Work(t.Context(), workers)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stop()) })
	return s
}

func (s *server) work(_ context.Context, n note) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !slices.Contains(s.tried, n.Name)
	s.tried = append(s.tried, n.Name)
	switch {
	case first && n.Name == "fails":
		return errors.New("not yet")
	case first && n.Name == "snoozes":
		return jobs.Snooze(100 * time.Millisecond)
	}
	return nil
}

func (s *server) tries(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.tried), func(tried string) bool { return tried != name }))
}

func (s *server) await(name string, tries int) {
	s.t.Helper()
	apptest.Eventually(s.t, "the job "+name+" has run", func() bool { return s.tries(name) == tries })
}

func (s *server) add(name, queue string, after time.Duration) {
	require.NoError(s.t, s.db.Tx(s.t.Context(), func(tx *store.Tx) error {
		var at time.Time
		if after > 0 {
			at = tx.Now.Add(after)
		}
		tx.Enqueue(note{name, queue}, at)
		return nil
	}))
}

func TestAQueueIsAddedToRunningWorkers(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		s := serve(t, d)
		s.add("early", "webhook", 0)
		s.add("other", jobs.QueueWork, 0)
		s.await("other", 1)
		assert.Zero(t, s.tries("early"))
		require.NoError(t, s.AddQueues("webhook", jobs.QueueWork))
		require.NoError(t, s.AddQueues("webhook"))
		s.await("early", 1)
	})
}

func TestAPausedServerLeavesAllButDeadlinesToOthers(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	paused := serve(t, d)
	paused.Pause(true)
	paused.add("first deadline", jobs.QueueDeadlines, time.Second) // by then no earlier fetch is under way
	paused.await("first deadline", 1)
	paused.add("work", jobs.QueueWork, 0)
	paused.add("deadline", jobs.QueueDeadlines, time.Second)
	paused.await("deadline", 1)
	assert.Zero(t, paused.tries("work"))
	apptest.Eventually(t, "it does not count as stalled", func() bool { return paused.Stall() < time.Second })

	other := serve(t, d)
	other.await("work", 1)
	other.Pause(true)
	paused.Pause(false)
	paused.add("later", jobs.QueueWork, time.Second)
	paused.await("later", 1)
}

func TestJobsGoByTheDatabasesClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			d := dbtest.Postgres(t)
			_, err := d.Raw(t).Exec(fmt.Sprintf(
				`CREATE FUNCTION public.now() RETURNS timestamptz RETURN pg_catalog.now() + interval '%.0f seconds'`, skew.Seconds()))
			require.NoError(t, err)
			d.URL += "&search_path=public,pg_catalog"
			s := serve(t, d)
			assert.WithinDuration(t, time.Now().Add(skew), s.db.Now(), time.Minute)

			s.add("distant", jobs.QueueDeadlines, 30*time.Minute)
			s.add("soon", jobs.QueueDeadlines, time.Second)
			for _, name := range []string{"at once", "fails", "snoozes"} {
				s.add(name, jobs.QueueWork, 0)
			}
			s.await("at once", 1)
			s.await("soon", 1)
			s.await("fails", 2)
			s.await("snoozes", 2)
			assert.Zero(t, s.tries("distant"))
		})
	}
}

func TestAJobThatStartsAtOnceIsNotFetchedUnlessItMustBeRepeated(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		s, raw := serve(t, d), d.Raw(t)
		s.add("at once", jobs.QueueWork, 0)
		s.add("fails", jobs.QueueWork, 0)
		s.add("snoozes", jobs.QueueWork, 0)
		s.await("fails", 2)
		s.await("snoozes", 2)
		var completed, fetched int
		apptest.Eventually(t, "all are done", func() bool {
			err := raw.QueryRow(`SELECT count(*), count(attempted_by) FROM river_job WHERE state = 'completed'`).Scan(&completed, &fetched)
			return assert.NoError(t, err) && completed == 3
		})
		assert.Equal(t, 2, fetched)
		assert.Equal(t, 1, s.tries("at once"))
	})
}

func TestAJobThatWasToStartAtOnceOutlivesACommitInDoubt(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	proxy, raw := d.Proxy(t), d.Raw(t)
	s := serve(t, proxy.Database)
	proxy.SilenceAfter("in doubt", "COMMIT")
	err := s.db.Tx(t.Context(), func(tx *store.Tx) error { tx.Enqueue(note{"in doubt", jobs.QueueWork}, time.Time{}); return nil })
	require.ErrorIs(t, err, store.ErrNoAnswer)
	assert.Zero(t, s.tries("in doubt"))

	_, err = raw.Exec(`UPDATE river_job SET created_at = created_at - interval '1 minute'`) // its lease has run out
	require.NoError(t, err)
	s.await("in doubt", 1)
}
