package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

// erasing returns a function that runs a command without a configuration, and returns all that it printed.
func erasing(t *testing.T, db dbtest.Database) func(status int, args ...string) string {
	return func(status int, args ...string) string {
		t.Helper()
		p := typed(t, "", append(args, "--config", filepath.Join(db.Dir, "none"), "--data", db.Dir, "--database", db.URL)...)
		require.Equal(t, status, p.status, "%v: %s", args, p.stderr)
		return p.stdout + p.stderr
	}
}

func TestEraseCommand(t *testing.T) {
	t.Parallel()
	db := dbtest.SQLite(t)
	s := apptest.New(t, db, `rules: [{name: sum, tools: [issue_refund], total: {per: args.order, within: 30d}, when: total > 2000, then: review},
  {name: routine, tools: [lookup_order, issue_refund], then: allow}]`)
	command := erasing(t, db)
	for _, name := range []string{"customer", "customer2"} {
		s.Finished(s.Propose(name, "lookup_order", `{"order":"A1"}`).ID)
	}
	s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("1")).ID)
	s.Propose("customer", "send_email", `{}`)

	for says, args := range map[string][]string{
		"name a requester":    {},
		"neither a requester": {"customer@example.com", "--before", "2026-01-01"},
		"nor --check":         {"--check", "--before", "2026-01-01"},
		"is empty":            {"--before", ""},
		"is ambiguous":        {"--before", "01/02/2026"},
		"is not a date":       {"--before", "400d"},
		"is in the future":    {"--before", "9999-01-01"},
	} {
		assert.Contains(t, command(exitUsage, append([]string{"erase"}, args...)...), says)
	}
	assert.Contains(t, command(exitFailure, "erase", "--check", "customer2@example.com"), "Still stored: 0 conversations and 1 call.")
	command(0, "erase", "customer2@example.com")
	assert.Regexp(t, `^Erased at 20\S+Z: 0 conversations and 1 call, and the content of 3 events. See event id \d+.\n$`, command(0, "erase", "--check", "Customer2@example.com"))
	assert.Contains(t, command(0, "erase", "customer2@example.com"), "already erased, last at 20")

	assert.Equal(t, "Erased 0 conversations and the content of 0 calls.\n", command(0, "erase", "--before", " 2020-01-01"))
	said := command(0, "erase", "--before", time.Now().Format(time.RFC3339Nano))
	assert.Regexp(t, `^Erased 0 conversations and the content of 1 call.\nAn agent that now repeats.*\nKept 0 conversations and 1 call .*still waits.*\nKept .* 1 call .*rolling total`, said)
	command(exitFailure, "erase", "--check", "customer@example.com")
	command(0, "verify")
}

func TestEraseTheFirstReleasesData(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		restoreFirst(t, db)
		command := erasing(t, db)
		assert.Contains(t, command(0, "erase", "--before", time.Now().Format(time.RFC3339)), "Kept 1 conversation and 6 calls")
		assert.Contains(t, command(0, "erase", apptest.Email("customer")), "Kept 1 conversation and 6 calls")
		command(0, "verify")
	})
}

func TestCheckWarnsOfAShortRetention(t *testing.T) {
	t.Parallel()
	check := func(retention string) printed {
		path := filepath.Join(t.TempDir(), "config.yaml")
		require.NoError(t, os.WriteFile(path, []byte(`
tools: {pay: {external: true, amount: {argument: amount}}}
agents: {billing: {tools: [pay]}}
roles: {staff: {use: ["*"], approve: [{tools: [pay]}], audit: true, admin: true}}
rules: [{name: sum, tools: [pay], total: {per: requester.id, within: 90d}, when: total > 5, then: review}]
retention: `+retention), 0o600))
		return typed(t, "", "check", "--config", path)
	}
	assert.NotContains(t, check("{content: 90d}").stdout, "retention")
	assert.Contains(t, check("{content: 30d}").stdout, `line 6: retention.content: is shorter than the total of the rule "sum", so the calls that it counts are kept for 90d`)
	assert.Contains(t, check("{content: 13m}").stdout, "m means minutes")
	for _, bad := range []string{"{content: 0}", "{content: 400}", "{content: }", "{contents: 400d}", "400d", "{content: -1d}", ""} {
		assert.Contains(t, check(bad).stderr, "retention", bad)
	}
}
