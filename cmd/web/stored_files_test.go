package main

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/store"
)

// storedFiles is a database as a release left it. Its keys and tokens protect nothing.
type storedFiles struct {
	Database   []byte // the SQLite file, or PostgreSQL's dump
	AuditKey   []byte
	Checkpoint string // from before the end, and before any change of the key
}

// stored is a database of the second release or a later one, with what that release said of it.
type stored struct {
	storedFiles
	At        time.Time
	Config    string
	Receivers string // their address, which jobs name by its hash
	PublicKey string // the first
	Tokens    map[string]string
	Answers   map[string]json.RawMessage // to the auditor, by the target under /api/v1

	Pennies int // the calls in a total that has kept sums

	// What was left open.
	Calls struct{ Keyed, HalfApproved, Queued, Claimed, Unknown, Accepted, ForBorrower, WithImage string }
	Runs  struct{ Paused, Running, Queued, Guests string }
}

const penny = `{"amount":0.01}`

func storedProposal() apptest.NewCall {
	return apptest.NewCall{Agent: "billing", Tool: "send_wire", Arguments: `{"amount":500.10}`, Context: "Invoice № 7", Metadata: map[string]string{"a": "b"}}
}

// laterReleases returns the folders of testdata after v1, oldest first.
func laterReleases(t *testing.T) (names []string) {
	entries, err := os.ReadDir("testdata")
	require.NoError(t, err)
	for _, entry := range entries[1:] {
		names = append(names, entry.Name())
	}
	require.NotEmpty(t, names)
	return names
}

func storedPath(release string, db dbtest.Database) string {
	if db.URL == "" {
		return filepath.Join("testdata", release, "sqlite.json.gz")
	}
	return filepath.Join("testdata", release, "postgres.json.gz")
}

func packPath(release string) string { return filepath.Join("testdata", release, "pack.zip") }

func readStored[T any](t *testing.T, path string) (s T) {
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	require.NoError(t, json.NewDecoder(text).Decode(&s))
	return s
}

func (s stored) write(t *testing.T, path string) {
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	require.NoError(t, json.NewEncoder(text).Encode(s))
	require.NoError(t, text.Close())
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

// unpack puts the files in the place of a new database.
func (s storedFiles) unpack(t *testing.T, db dbtest.Database) {
	db.DropSchema(t)
	require.NoError(t, os.WriteFile(filepath.Join(db.Dir, audit.KeyFile), s.AuditKey, 0o600))
	if db.URL == "" {
		require.NoError(t, os.WriteFile(filepath.Join(db.Dir, store.SQLiteFile), s.Database, 0o600))
	} else {
		_, err := db.Raw(t).Exec(string(s.Database))
		require.NoError(t, err)
	}
}

// dump does without the command backup, whose copy a server would take for a restored one.
func dump(t *testing.T, db dbtest.Database) []byte {
	if db.URL != "" {
		script, err := exec.Command("pg_dump", "--inserts", "--no-owner", db.URL).Output()
		require.NoError(t, err)
		return regexp.MustCompile(`(?m)^\\.*$`).ReplaceAll(script, nil) // commands for psql
	}
	content, err := os.ReadFile(filepath.Join(db.Copy(t).Dir, store.SQLiteFile))
	require.NoError(t, err)
	return content
}

// column returns the one column of a query's rows.
func column(t testing.TB, db *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.Query(query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(t, rows.Err())
	return values
}

// pauseQueues keeps the next server from working the queues that meet a condition, and no others.
// Their time of change is put far ahead, since River deletes a queue that has been idle for a day.
func pauseQueues(t testing.TB, db *sql.DB, condition string) {
	_, err := db.Exec(`UPDATE river_queue SET updated_at = '2999-01-01 00:00:00', paused_at = CASE WHEN ` + condition + ` THEN created_at END`)
	require.NoError(t, err)
}
