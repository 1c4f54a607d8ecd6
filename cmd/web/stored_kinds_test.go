package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/dbtest"
)

// neverStored reports whether a kind of record is left out of the stored data, for the reason given here.
func neverStored(kind, name string) bool {
	return slices.Contains([]string{
		"Decision standing", // only a filter
	}, kind+" "+name)
}

func TestTheNewestStoredDataHasEveryKindOfRecord(t *testing.T) {
	const advice = "add one to the history in stored_history_test.go, and store it under a name that is not released: " +
		"go test ./cmd/web -run StoreTodays -store NAME"
	releases, source := laterReleases(t), productSource(t)
	tables := column(t, dbtest.SQLite(t).Raw(t), `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'river%' AND name NOT LIKE 'sqlite%'`)
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		readStored[stored](t, storedPath(releases[len(releases)-1], db)).unpack(t, db)
		raw := db.Raw(t)
		for _, table := range tables {
			var one int
			if !neverStored("table", table) {
				assert.NoError(t, raw.QueryRow(`SELECT 1 FROM `+table+` LIMIT 1`).Scan(&one), "the table %s has no row; %s", table, advice)
			}
		}
		for kind, query := range map[string]string{
			"job":       `SELECT kind FROM river_job WHERE finalized_at IS NULL`,
			"EventType": `SELECT type FROM audit_events`,
			"Verdict":   `SELECT verdict FROM calls`,
			"Decision":  `SELECT decision FROM calls`,
			"Outcome":   `SELECT outcome FROM calls`,
			"RunStatus": `SELECT status FROM runs`,
		} {
			declaration := kind + ` += `
			if kind == "job" {
				declaration = `Kind\(\) string +\{ return `
			}
			declared := regexp.MustCompile(` `+declaration+`"([^"]+)"`).FindAllStringSubmatch(source, -1)
			require.NotEmpty(t, declared, kind)
			found := column(t, raw, query)
			for _, match := range declared {
				name := match[1]
				assert.True(t, slices.Contains(found, name) || neverStored(kind, name), "no row has the %s %q; %s", kind, name, advice)
			}
		}
	})
}

// productSource returns all the Go under internal, but for tests.
func productSource(t *testing.T) string {
	var source strings.Builder
	files := os.DirFS("../../internal")
	require.NoError(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(files, path)
		source.Write(text)
		return err
	}))
	return source.String()
}
