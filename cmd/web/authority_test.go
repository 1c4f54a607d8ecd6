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

func TestVerifyNamesWhoeverGaveThemselvesARole(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		refund := func(reviewer, amount string) string {
			return s.Finished(s.Decide(reviewer, s.Propose("customer", "issue_refund", apptest.RefundOf(amount)).ID, apptest.Approve()).ID).ID
		}
		setRoles := func(roles string) {
			_, err := db.Raw(t).Exec(`UPDATE users SET roles = $1 WHERE email = 'admin@example.com'`, roles)
			require.NoError(t, err)
		}
		config, pack := filepath.Join(t.TempDir(), "config.yaml"), filepath.Join(t.TempDir(), "pack.zip")
		require.NoError(t, os.WriteFile(config, []byte(os.Expand(string(s.ConfigText()), func(name string) string { return s.Env[name] })), 0o600))
		site := []string{"--config", config, "--data", db.Dir, "--database", db.URL}
		onServer := func(args ...string) printed { return typed(t, "", append(args, site...)...) }

		honest := refund("manager", "5000")
		before := onServer("verify", "--authority")
		assert.Zero(t, before.status, before.stderr)
		assert.Contains(t, before.stdout, "manager@example.com was given the role manager by the command line")

		setRoles(`["admin","manager"]`)
		forged := refund("admin", "6000")
		setRoles(`["admin"]`)
		require.Len(t, s.Shop.Ledger(), 2)
		live := onServer("verify", "--authority") // most likely before it is sealed
		require.NoError(t, os.WriteFile(pack, []byte(onServer("export", "--format", "pack").stdout), 0o600))
		offline := []string{"verify", pack, "--key", s.Audit.PublicKey()}
		assert.Zero(t, typed(t, "", offline...).status, "the log itself is whole")

		for _, said := range []printed{live, typed(t, "", append(offline, "--authority")...)} {
			assert.Equal(t, exitFailure, said.status)
			assert.Regexp(t, forged+`.* admin@example.com approved it`, said.stdout)
			assert.NotContains(t, said.stdout, honest)
			assert.Contains(t, said.stderr, "1 call ran without the approvals that it needed")
		}
	})
}

// The first release exported this pack. It has a quorum, an edit, a confirmation, an erasure and reviewers that
// changed while a call waited. Its last approval is by an administrator who took a role in the database.
func TestAPackOfTheFirstReleaseVerifies(t *testing.T) {
	t.Parallel()
	verify := []string{"verify", filepath.Join("testdata", "v1", "pack.zip"), "--key", "countersign+b8147714+AZv/xOWiB0yMf26ZB4/yVZvkvwEipL+3+tR9YVfvy/hL"}
	plain := typed(t, "", verify...)
	assert.Zero(t, plain.status, plain.stderr)
	assert.Contains(t, plain.stdout, "exactly the log's 9 calls")

	said := typed(t, "", append(verify, "--authority")...)
	assert.Equal(t, exitFailure, said.status)
	assert.Equal(t, 1, strings.Count(said.stdout, "Not authorized"))
	for _, want := range []string{"admin@example.com approved it", "4 held calls ran with the approvals", "1 held call not checkable: erased"} {
		assert.Contains(t, said.stdout, want)
	}
}
