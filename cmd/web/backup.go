package main

import (
	"context"
	"errors"
	"fmt"
	"os"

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
