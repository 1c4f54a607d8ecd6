package dbtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/store"
)

// Copy returns a copy of a live database and its audit key, made by the
// database's own tools, which know nothing of Countersign.
func (d Database) Copy(t testing.TB) Database {
	t.Helper()
	copied := Database{Dir: t.TempDir()}
	if d.URL == "" {
		_, err := d.Raw(t).Exec(`VACUUM INTO $1`, filepath.Join(copied.Dir, store.SQLiteFile))
		require.NoError(t, err)
	} else {
		copied = Postgres(t)
		copied.DropSchema(t)
		dump, err := exec.Command(filepath.Join(shared.server.bin, "pg_dump"), "--format=custom", d.URL).Output()
		require.NoError(t, err)
		restore := exec.Command(filepath.Join(shared.server.bin, "pg_restore"), "--dbname", copied.URL)
		restore.Stdin = bytes.NewReader(dump)
		out, err := restore.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	key, err := os.ReadFile(filepath.Join(d.Dir, "audit.key"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(copied.Dir, "audit.key"), key, 0o600))
	return copied
}
