package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"countersign/internal/config"
	"countersign/internal/store"
)

type initCommand struct{}

func (*initCommand) Run(in *invocation) error {
	if err := createFile(in.Config, config.Starter()); err != nil {
		return err
	}
	fmt.Fprintf(in.stdout, "Wrote %s. Name your model and tools in it, then run:\n\n", in.Config)
	fmt.Fprintln(in.stdout, "  countersign check\n  countersign user add you@example.com --role customer --password-stdin\n  countersign serve")
	return nil
}

type backupCommand struct {
	File string `arg:"" help:"The copy to create."`
}

func (c *backupCommand) Run(ctx context.Context, in *invocation) error {
	if in.Database != "" {
		return errors.New("backup copies a SQLite database; for PostgreSQL use pg_dump")
	}
	// Opening would create an empty database, and a backup of that is worse than none.
	if _, err := os.Stat(filepath.Join(in.Data, store.SQLiteFile)); err != nil {
		return fmt.Errorf("%w; name the data directory with --data", err)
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

// createFile writes a new file that only its owner can read.
func createFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and is left as it is", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
