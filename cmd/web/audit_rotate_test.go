package main

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/store"
)

var publicKeyIn = regexp.MustCompile(`countersign\+\S+`)

// says runs a command that must succeed.
func (in *installation) says(args ...string) string {
	in.T.Helper()
	out, err := in.site.Run(args...)
	require.NoError(in.T, err)
	return out
}

// withKey returns the installation as a shell with the key in its environment sees it.
func (in *installation) withKey(secret string) *installation {
	other := *in
	other.site.Env = maps.Clone(in.site.Env)
	other.site.Env[audit.KeyVariable] = secret
	return &other
}

func savedText(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestADatabaseOfTheFirstReleaseIsRotated(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		was := restoreFirst(t, db)
		in := installEmpty(t, db, firstConfig)
		first := in.says("audit", "key")
		said := in.says("audit", "rotate")
		second := publicKeyIn.FindString(said)
		assert.Equal(t, second, in.says("audit", "key"))
		secret, err := os.ReadFile(filepath.Join(db.Dir, audit.KeyFile))
		require.NoError(t, err)
		assert.NotContains(t, said, strings.TrimSpace(string(secret)))

		pack, err := in.site.Command("export", "--format", "pack").Output()
		require.NoError(t, err)
		for _, verify := range [][]string{{"verify"}, {"verify", savedText(t, string(pack))}} {
			for _, key := range []string{first, second} {
				said := in.says(append(verify, "--key", key, "--since", savedText(t, was.Checkpoint))...)
				assert.Contains(t, said, "The key was rotated at ")
				assert.Equal(t, key == first, strings.Contains(said, "Not proved: who rotated the key"))
			}
		}
	})
}

func TestAKeyFromTheEnvironmentIsRotated(t *testing.T) {
	t.Parallel()
	db, secret := dbtest.SQLite(t), strings.Repeat("n", 32)
	in := installEmpty(t, db).withKey(strings.Repeat("o", 32))
	first := in.says("audit", "key")
	_, err := in.site.Run("audit", "rotate")
	assert.ErrorContains(t, err, "countersign audit rotate --new-key-file new.key")
	assert.Equal(t, first, in.says("audit", "key"))

	said := in.says("audit", "rotate", "--new-key-file", savedText(t, secret+"\r\n"))
	assert.NotContains(t, said, secret)
	assert.Equal(t, publicKeyIn.FindString(said), in.withKey(secret).says("audit", "key"))
	_, err = in.site.Run("serve", "--listen", "127.0.0.1:0")
	assert.ErrorContains(t, err, "the audit key here was replaced at ")
	keyFiles, err := filepath.Glob(filepath.Join(db.Dir, audit.KeyFile+"*"))
	require.NoError(t, err)
	assert.Empty(t, keyFiles, "no secret is put on disk")
}

func TestABackupFromBeforeARotationIsRestored(t *testing.T) {
	t.Parallel()
	db, backup := dbtest.SQLite(t), filepath.Join(t.TempDir(), "backup.db")
	in := installEmpty(t, db)
	first := in.says("audit", "key")
	in.says("backup", backup)
	second := publicKeyIn.FindString(in.says("audit", "rotate"))
	require.NoError(t, os.Rename(backup, filepath.Join(db.Dir, store.SQLiteFile)))

	retired := filepath.Join(db.Dir, audit.KeyFile+".retired-"+strings.Split(first, "+")[1])
	_, err := in.site.Run("serve", "--listen", "127.0.0.1:0")
	require.ErrorContains(t, err, "this database is from before a rotation")
	assert.ErrorContains(t, err, filepath.Base(retired))
	secret, err := os.ReadFile(retired)
	require.NoError(t, err)
	in.says("restored")
	in.withKey(string(secret)).says("audit", "rotate", "--new-key-file", audit.KeyFile)
	in.serve("")
	for _, key := range []string{first, second} {
		in.says("verify", "--key", key)
	}
}
