package store_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/jobs"
	"countersign/internal/live"
	"countersign/internal/store"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func TestConcurrentStartsMigrateOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		d.DropSchema(t)
		var starts errgroup.Group
		for range 4 {
			starts.Go(func() error {
				db, err := store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL, Queue: jobs.NewQueue(dbtest.Log(t)), Log: dbtest.Log(t)})
				if err != nil {
					return err
				}
				return errors.Join(db.Probe(t.Context()), db.Close())
			})
		}
		require.NoError(t, starts.Wait())
	})
}

func TestNewerDatabaseIsRefused(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		d.Open(t)
		_, err := d.Raw(t).Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
		require.NoError(t, err)
		_, err = store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL, Log: dbtest.Log(t)})
		require.ErrorContains(t, err, "newer than this program")
	})
}

func TestSecondServerOnSQLiteIsRefused(t *testing.T) {
	d := dbtest.SQLite(t)
	require.NoError(t, d.Open(t).Serve(t.Context()))
	require.ErrorContains(t, d.Open(t).Serve(t.Context()), "another server is using")
}

func TestAuditLogIsAppendOnly(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		require.NoError(t, d.Open(t).Tx(t.Context(), func(tx *store.Tx) error {
			_, err := tx.Log(approval.Event{Type: approval.EventSignedIn, Actor: "a@example.com"})
			return err
		}))
		raw := d.Raw(t)
		_, err := raw.Exec(`UPDATE audit_events SET seq = 0`)
		require.NoError(t, err)
		for _, change := range []string{
			`UPDATE audit_events SET seq = 1`, `UPDATE audit_events SET reviewer = 'x'`,
			`DELETE FROM audit_events`, `UPDATE audit_contents SET body = '{}'`,
		} {
			_, err := raw.Exec(change)
			require.ErrorContains(t, err, "append-only", change)
		}
	})
}

func TestALostUpdateIsNotAMissingRecord(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		s := apptest.New(t, d)
		run := s.Ask(apptest.Refund("5000"))
		err := s.DB.Tx(t.Context(), func(tx *store.Tx) error { return tx.UpdateRun(t.Context(), run, approval.RunQueued) })
		require.ErrorIs(t, err, store.ErrChanged)
		require.NotErrorIs(t, err, store.ErrNotFound)
	})
}

func TestBadDatabaseURLKeepsItsPassword(t *testing.T) {
	_, err := store.Open(t.Context(), store.Options{Dir: t.TempDir(), URL: "postgres://u:hunter%zz@127.0.0.1/db", Log: dbtest.Log(t)})
	require.ErrorContains(t, err, "--database must look like")
	require.NotContains(t, err.Error(), "hunter")
}

func TestLiveUpdatesCrossReplicasAfterALostConnection(t *testing.T) {
	d := dbtest.Postgres(t)
	here, there, raw := d.Open(t), d.Open(t), d.Raw(t)
	crosses(t, here, there, "before")
	waiter := there.Hub.Subscribe(live.Inbox)
	_, err := raw.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	require.NoError(t, err)
	apptest.Eventually(t, "waiters are told to look again", func() bool { return len(waiter.C) > 0 })
	crosses(t, here, there, "after")
}
