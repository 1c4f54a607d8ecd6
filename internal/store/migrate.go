package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"countersign/migrations"
)

// migrate applies our migrations and the queue's under one lock, so that servers
// and commands can start at the same moment.
func (db *DB) migrate(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(allow(ctx, wholeDatabase), wholeDatabase)
	defer cancel()
	release, err := db.dialect.migrating(ctx)
	if err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}
	defer func() { err = errors.Join(err, release()) }()

	if err := db.migrateOwn(ctx); err != nil || db.Queue == nil {
		return err
	}
	if err := db.Attach(ctx, db); err != nil {
		return fmt.Errorf("job tables: %w", err)
	}
	return nil
}

func (db *DB) migrateOwn(ctx context.Context) error {
	files, err := fs.Sub(migrations.Files, db.dialect.name)
	if err != nil {
		return err
	}
	flavour := goose.DialectPostgres
	if db.IsSQLite() {
		flavour = goose.DialectSQLite3
	}
	provider, err := goose.NewProvider(flavour, db.background.DB.DB, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("its schema is version %d, newer than this program's %d; run the newer Countersign, or restore a backup", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}
