package bulk

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/policy"
)

// Database returns a filled database for a benchmark. BULK_CALLS says how many
// calls it has. It is on PostgreSQL if BULK_POSTGRES is set, and otherwise on
// SQLite, where BULK_DIR may name a directory to keep it in between runs.
func Database(b *testing.B) dbtest.Database {
	size := cmp.Or(os.Getenv("BULK_CALLS"), "10000")
	calls, err := strconv.Atoi(size)
	require.NoError(b, err, "BULK_CALLS")
	database := dbtest.SQLite(b)
	if os.Getenv("BULK_POSTGRES") != "" {
		database = dbtest.Postgres(b)
	} else if dir := os.Getenv("BULK_DIR"); dir != "" {
		database.Dir = filepath.Join(dir, size)
	}
	db := database.Open(b)
	log := audit.New(policy.None(), db, dbtest.Log(b))
	require.NoError(b, log.UseKey(b.Context(), database.Dir, ""))
	var present int
	raw := database.Raw(b)
	require.NoError(b, raw.QueryRow(`SELECT count(*) FROM calls`).Scan(&present))
	if present != calls {
		require.Zero(b, present, "calls left in %s by a run that was cut short", database.Dir)
		require.NoError(b, Fill(b.Context(), db, log, calls))
	}
	if database.URL != "" {
		_, err := raw.Exec(`VACUUM ANALYZE`) // as autovacuum would have
		require.NoError(b, err)
	}
	require.NoError(b, db.Close())
	return database
}
