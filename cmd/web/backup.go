package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"countersign/internal/server"
	"countersign/internal/store"
)

type backupCommand struct {
	File string `arg:"" help:"The copy to create."`
}

func (c *backupCommand) Run(ctx context.Context, in *invocation) error {
	if in.Database != "" {
		return errors.New("backup copies a SQLite database; for PostgreSQL use pg_dump")
	}
	// Opening would create an empty database, and a backup of that is worse than none.
	if err := in.requireDatabase(); err != nil {
		return err
	}
	if err := createFile(c.File, nil); err != nil {
		return err
	}
	if err := in.withDB(ctx, func(db *store.DB) error { return db.Backup(ctx, c.File) }); err != nil {
		return errors.Join(err, os.Remove(c.File))
	}
	fmt.Fprintf(in.stdout, "Wrote %s. The audit key is not in it: keep a copy of that too.\n", c.File)
	return nil
}

type restoredCommand struct{}

func (*restoredCommand) Run(ctx context.Context, in *invocation) error {
	if err := in.requireDatabase(); err != nil {
		return err
	}
	return in.withCore(ctx, func(core *server.Core) error {
		switch live, err := core.Engine.Replica.OthersLive(ctx); {
		case err != nil:
			return err
		case live:
			return errors.New("a server is at work on this database, and nothing was changed; stop every server first")
		}
		r, err := core.Restored(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(in.stdout, restoredReport, r.Unknown, r.Pending, r.FailedRuns, server.RestoreAdvice)
		return nil
	})
}

const restoredReport = `The database is safe to serve.

  Calls now unknown:   %d  (permitted and unfinished; look each up in your own system, and settle it)
  Calls still pending: %d  (their reviewers are warned that they may have been decided and run)
  Runs failed:         %d  (if one is retried, its calls go to review with that warning)

%s
`

// requireDatabase refuses a data directory without a database.
func (in *invocation) requireDatabase() error {
	if _, err := os.Stat(filepath.Join(in.Data, store.SQLiteFile)); err != nil && in.Database == "" {
		return fmt.Errorf("%w; name the data directory with --data", err)
	}
	return nil
}
