package audit_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest/bulk"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

// BenchmarkRetention erases all but the last month, and then reads what is left. Run it with -benchtime 1x.
func BenchmarkRetention(b *testing.B) {
	database := bulk.Database(b)
	if os.Getenv("BULK_DIR") != "" && database.URL == "" {
		database = database.Copy(b)
	}
	db, log := openLog(b, database)
	ctx, trust, by := b.Context(), proof.Trust{Key: log.PublicKey()}, account.CommandLine()
	before := db.Now().Add(-30 * 24 * time.Hour)
	for _, name := range []string{"erase", "find_nothing"} {
		measure(b, name, func() error {
			_, err := log.EraseBefore(ctx, before, nil)
			return err
		})
	}
	var erased string
	require.NoError(b, database.Raw(b).QueryRow(`SELECT max(id) FROM calls WHERE requester = '(erased)'`).Scan(&erased))
	for _, name := range []string{"first_timeline", "next_timeline"} {
		measure(b, name, func() error {
			_, err := log.Timeline(ctx, by, erased)
			return err
		})
	}
	measure(b, "verify", func() error {
		_, err := log.Verify(ctx, trust, audit.VerifyOptions{})
		return err
	})
	measure(b, "csv", func() error { return log.Export(ctx, by, audit.CSV, audit.Filter{}, io.Discard) })
	pack, err := os.Create(filepath.Join(b.TempDir(), "pack.zip"))
	require.NoError(b, err)
	defer func() { require.NoError(b, pack.Close()) }()
	require.NoError(b, log.Export(ctx, by, audit.Pack, audit.Filter{}, pack))
	size, err := pack.Seek(0, io.SeekEnd)
	require.NoError(b, err)
	measure(b, "verify_pack", func() error {
		_, err := audit.VerifyPack(ctx, pack, size, trust, audit.VerifyOptions{})
		return err
	})
}
