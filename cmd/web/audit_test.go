package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func TestAuditCommands(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		dir := t.TempDir()
		save := func(name, text string) string {
			path := filepath.Join(dir, name)
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			return path
		}
		config := save("config.yaml", os.Expand(string(s.ConfigText()), func(name string) string { return s.Env[name] }))
		command := func(status int, args ...string) printed {
			t.Helper()
			p := typed(t, "", append(args, "--config", config, "--data", db.Dir, "--database", db.URL)...)
			require.Equal(t, status, p.status, "%v: %s", args, p.stderr)
			return p
		}
		var rejected string
		for _, reason := range []string{"=1+1", "+1+1", "-1+1", "@SUM(1)"} {
			rejected = s.Decide("manager", s.Propose("customer", "issue_refund", apptest.RefundOf("5000")).ID, apptest.Reject(reason)).ID
			assert.Contains(t, command(0, "export", "--format", "CSV").stdout, ",'"+reason+",")
		}
		s.Finished(s.Propose("customer2", "lookup_order", `{"order":"private"}`).ID)
		narrowed := command(0, "export", "--format=jsonl", "--from=2001-01-01", "--to=2999-01-01",
			"--agent=billing", "--tool=issue_refund", "--decision=rejected", "--reviewer=manager@example.com")
		assert.Equal(t, 4, strings.Count(narrowed.stdout, "\n"))

		key := command(0, "audit", "key").stdout
		since := save("checkpoint", "\uFEFF"+strings.ReplaceAll(command(0, "audit", "checkpoint").stdout, "\n", "\r\n"))
		assert.Regexp(t, `(?s)Verified \d+ sealed events.*Not proved.*--key.*Not proved.*--since`, command(0, "verify").stdout)
		assert.NotContains(t, command(0, "verify", "--key", key, "--since", since).stdout, "Not proved")

		assert.Equal(t, "Erased 0 conversations and the content of 1 call.\n", command(0, "erase", "customer2@example.com").stdout)
		assert.Contains(t, command(0, "verify", "--since", since).stdout, "3 events was removed by a logged erasure")
		assert.Contains(t, command(exitFailure, "erase", "nobody@example.com").stderr, "nothing was erased")

		pack, nowhere := save("pack.zip", command(0, "export", "--format", "pack").stdout), filepath.Join(dir, "nowhere")
		offline := typed(t, "", "verify", pack, "--key", key, "--since", since, "--data", nowhere, "--config", nowhere)
		assert.Contains(t, offline.stdout, "exactly the log's 5 calls", offline.stderr)
		assert.Contains(t, command(0, "verify", pack).stdout, "It is unchecked")
		assert.Equal(t, exitFailure, typed(t, "", "verify", "--data", nowhere).status)
		assert.Equal(t, exitFailure, typed(t, "", "erase", "--before", "2020-01-01", "--data", nowhere).status)
		assert.NoDirExists(t, nowhere)
		command(exitFailure, "verify", config)
		command(exitFailure, "verify", "--since", save("empty", ""))
		for _, wrong := range [][]string{
			{"export"}, {"export", "--format=pdf"}, {"export", "--format=csv", "--from=1/2/2026"}, {"export", "--format=access", "--tool=x"},
			{"verify", "--key="}, {"verify", "--key=secret"},
		} {
			assert.Empty(t, command(exitUsage, wrong...).stdout)
		}

		alter, unguard := `UPDATE audit_events SET decision = 'approved' WHERE decision = 'rejected' AND call_id = $1`, `DROP TRIGGER audit_events_no_update`
		if db.URL != "" {
			unguard += ` ON audit_events`
		}
		raw := db.Raw(t)
		_, err := raw.Exec(alter, rejected)
		require.ErrorContains(t, err, "append-only")
		_, err = raw.Exec(unguard)
		require.NoError(t, err)
		_, err = raw.Exec(alter, rejected)
		require.NoError(t, err)
		assert.Contains(t, command(exitFailure, "verify").stderr, rejected)
	})
}
