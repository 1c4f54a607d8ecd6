package audit_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// keyPair is an audit key as someone who has read its file holds it.
type keyPair struct {
	note.Signer
	secret, public string
}

func keyFrom(t *testing.T, secret string) keyPair {
	seed := sha256.Sum256([]byte(secret))
	private, public, err := note.GenerateKey(bytes.NewReader(seed[:]), proof.Origin)
	require.NoError(t, err)
	signer, err := note.NewSigner(private)
	require.NoError(t, err)
	return keyPair{signer, secret, public}
}

func keyIn(t *testing.T, dir string) keyPair {
	text, err := os.ReadFile(filepath.Join(dir, audit.KeyFile))
	require.NoError(t, err)
	return keyFrom(t, strings.TrimSpace(string(text)))
}

func (k keyPair) saveAs(t *testing.T, path string) string {
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF"+k.secret+"\r\n"), 0o600))
	return path
}

// rotate does what the command does, and returns the new key.
func rotate(t *testing.T, database dbtest.Database) keyPair {
	_, log := openLog(t, database)
	done, err := log.Rotate(t.Context(), "")
	require.NoError(t, err)
	key := keyIn(t, database.Dir)
	require.Equal(t, key.public, done.NewKey)
	return key
}

func logEvent(t *testing.T, db *store.DB, kind approval.EventType, data json.RawMessage) {
	require.NoError(t, db.Tx(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Log(approval.Event{Type: kind, Data: data})
		return err
	}))
}

func TestEveryKeyOfTheChainVerifiesEverything(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		h, ctx := newHistory(t, database), t.Context()
		before := export(t, h.Audit, audit.Pack, audit.Filter{})
		assert.NotContains(t, unzip(t, before)[proof.ManifestFile], "earlier_keys")
		keys, checkpoints := []keyPair{keyIn(t, database.Dir)}, []string{h.early}
		for range 2 {
			keys = append(keys, rotate(t, database))
			h.Finished(h.Propose("customer2", "lookup_order", `{"order":"A1"}`).ID)
			_, err := h.Audit.Erase(ctx, apptest.Email("customer2"))
			require.NoError(t, err, "the server has taken up the new key")
			signed, err := h.Audit.Checkpoint(ctx)
			require.NoError(t, err)
			checkpoints = append(checkpoints, signed)
		}
		assert.NotContains(t, string(export(t, h.Audit, audit.JSONL, audit.Filter{})), audit.Damaged)

		whole := export(t, h.Audit, audit.Pack, audit.Filter{})
		ofNoPeriod := export(t, h.Audit, audit.Pack, audit.Filter{To: h.DB.Now().AddDate(-1, 0, 0)})
		for _, key := range append(keys, keyPair{}) {
			for _, since := range checkpoints {
				trust := proof.Trust{Key: key.public, Since: since}
				report, err := h.Audit.Verify(ctx, trust, audit.VerifyOptions{})
				require.NoError(t, err)
				assert.Equal(t, keys[2].public, report.Key)
				assert.Len(t, report.Rotations, 2)
				ofPack, err := verifyPack(ctx, whole, trust)
				require.NoError(t, err)
				assert.Equal(t, report.Erased, ofPack.Erased)
				_, err = verifyPack(ctx, ofNoPeriod, trust)
				require.NoError(t, err)
			}
		}
		_, err := verifyPack(ctx, before, proof.Trust{Key: keys[0].public})
		require.NoError(t, err)
		_, err = verifyPack(ctx, before, proof.Trust{Key: keys[1].public})
		assert.ErrorContains(t, err, "rotated in after its export")

		for _, retired := range keys[:2] {
			err := audit.New(policy.None(), h.DB, dbtest.Log(t)).UseKey(ctx, database.Dir, retired.secret)
			assert.ErrorContains(t, err, "was replaced at 20")
		}
	})
}

func TestARetiredKeyVouchesForNothingLater(t *testing.T) {
	t.Parallel()
	database, ctx := dbtest.SQLite(t), t.Context()
	h := newHistory(t, database)
	old, log := keyIn(t, database.Dir), h.offline()
	current := rotate(t, database)
	pack := export(t, log, audit.Pack, audit.Filter{})
	latest, err := log.Latest(ctx)
	require.NoError(t, err)
	byOld, err := latest.Sign(old)
	require.NoError(t, err)
	trust, db, raw := proof.Trust{Key: old.public}, database.Open(t), unguard(t, database)
	verify := func(trust proof.Trust) error {
		_, err := log.Verify(ctx, trust, audit.VerifyOptions{})
		return err
	}

	t.Run("an earlier checkpoint", func(t *testing.T) {
		assert.ErrorContains(t, verify(proof.Trust{Key: old.public, Since: byOld}), "its key was replaced after")
	})
	t.Run("the log's checkpoint", func(t *testing.T) {
		defer raw.restore(t)
		raw.exec(t, `UPDATE settings SET value = $1 WHERE name = 'audit_checkpoint'`, byOld)
		raw.exec(t, `UPDATE settings SET value = $1 WHERE name = 'audit_public_key'`, old.public)
		assert.ErrorContains(t, verify(trust), "which had been replaced")
		assert.ErrorContains(t, audit.New(policy.None(), db, dbtest.Log(t)).UseKey(ctx, database.Dir, old.secret), "was replaced at")
	})
	t.Run("a manifest", func(t *testing.T) {
		f := unzip(t, pack)
		f.resign(t, old)
		_, err := verifyPack(ctx, f.zip(t), trust)
		assert.ErrorContains(t, err, "it is not what manifest.sig signs")
	})
	t.Run("a pack that denies the rotation", func(t *testing.T) {
		f := unzip(t, pack)
		f[proof.CheckpointFile] = byOld
		f[proof.ManifestFile] = strings.NewReplacer(current.public, old.public, "earlier_keys", "x").Replace(f[proof.ManifestFile])
		f.resign(t, old)
		_, err := verifyPack(ctx, f.zip(t), trust)
		assert.ErrorContains(t, err, `"log.key_rotated": it replaces the key by one that did not go on`)
	})
	t.Run("a pack that only claims a rotation", func(t *testing.T) {
		f, stranger := unzip(t, pack), keyFrom(t, strings.Repeat("s", 32))
		var m proof.Manifest
		require.NoError(t, json.Unmarshal([]byte(f[proof.ManifestFile]), &m))
		m.EarlierKeys, m.PublicKey = append(m.EarlierKeys, m.PublicKey), stranger.public
		f[proof.ManifestFile], _, _ = m.Sign(stranger)
		f[proof.CheckpointFile], _ = latest.Sign(stranger)
		f.resign(t, stranger)
		_, err := verifyPack(ctx, f.zip(t), trust)
		assert.ErrorContains(t, err, "no event records that the key")
	})
	t.Run("an erasure", func(t *testing.T) {
		var forged approval.Erasure
		forged.Events = make([]int64, 1)
		require.NoError(t, raw.QueryRow(`SELECT id FROM audit_events WHERE decision = 'rejected'`).Scan(&forged.Events[0]))
		forged.Signature, err = proof.SignErasure(old, forged.Events)
		require.NoError(t, err)
		data, err := json.Marshal(forged)
		require.NoError(t, err)
		logEvent(t, db, approval.EventErased, data)
		assert.ErrorContains(t, verify(trust), "an erasure that the audit key did not sign")
		require.NoError(t, log.Seal(ctx))
		assert.ErrorContains(t, verify(trust), "an erasure that the audit key did not sign")

		raw.exec(t, `DELETE FROM audit_contents WHERE sha256 = (SELECT content_sha256 FROM audit_events WHERE id = $1)`, forged.Events[0])
		assert.ErrorContains(t, log.Export(ctx, account.CommandLine(), audit.JSONL, audit.Filter{}, &bytes.Buffer{}), "The log is damaged")
	})
}

func TestAForgedRotationMovesNoTrust(t *testing.T) {
	t.Parallel()
	stranger, other := keyFrom(t, strings.Repeat("s", 32)), keyFrom(t, strings.Repeat("o", 32))
	for name, keys := range map[string]func(retired, current keyPair) (claimed string, signer keyPair){
		"in the name of the key":   func(_, current keyPair) (string, keyPair) { return current.public, other },
		"between keys of its own":  func(_, _ keyPair) (string, keyPair) { return other.public, other },
		"by a key that is retired": func(retired, _ keyPair) (string, keyPair) { return retired.public, retired },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database, ctx := dbtest.SQLite(t), t.Context()
			db, log := openLog(t, database)
			first := keyIn(t, database.Dir)
			current := rotate(t, database)
			latest, err := log.Latest(ctx)
			require.NoError(t, err)
			claimed, signer := keys(first, current)
			require.NoError(t, db.Tx(ctx, func(tx *store.Tx) error {
				data, err := proof.Rotation{OldKey: claimed, NewKey: stranger.public, Root: latest.Root, Seq: latest.Size, At: tx.Now}.Sign(signer, stranger)
				require.NoError(t, err)
				_, err = tx.Log(approval.Event{Type: approval.EventKeyRotated, Data: data})
				return err
			}))
			const named = `type "log.key_rotated": it records a rotation that the key then in force`
			_, err = log.Verify(ctx, proof.Trust{Key: first.public}, audit.VerifyOptions{})
			require.ErrorContains(t, err, named)

			pack := export(t, log, audit.Pack, audit.Filter{}) // which seals it
			assert.Equal(t, current.public, log.PublicKey())
			for _, key := range []keyPair{first, current} {
				_, err = log.Verify(ctx, proof.Trust{Key: key.public}, audit.VerifyOptions{})
				assert.ErrorContains(t, err, "seq 1, "+named)
				_, err = verifyPack(ctx, pack, proof.Trust{Key: key.public})
				assert.ErrorContains(t, err, "seq 1, "+named)
			}
			assert.ErrorContains(t, log.UseKey(ctx, database.Dir, stranger.secret), "wrong audit key")
			tables{database.Raw(t)}.exec(t, `UPDATE settings SET value = $1 WHERE name = 'audit_public_key'`, stranger.public)
			assert.ErrorContains(t, log.UseKey(ctx, database.Dir, stranger.secret), "wrong audit key")
			assert.ErrorContains(t, log.UseKey(ctx, database.Dir, ""), "was changed in the database")
		})
	}
}

func TestARotationHoldsForOneHistoryOnly(t *testing.T) {
	t.Parallel()
	database, ctx := dbtest.SQLite(t), t.Context()
	db, log := openLog(t, database)
	old, next := keyIn(t, database.Dir), keyFrom(t, strings.Repeat("n", 32))
	require.NoError(t, db.Tx(ctx, func(tx *store.Tx) error {
		data, err := proof.Rotation{OldKey: old.public, NewKey: next.public, At: tx.Now}.Sign(old, next) // with another root
		require.NoError(t, err)
		_, err = tx.Log(approval.Event{Type: approval.EventKeyRotated, Data: data})
		return err
	}))
	require.NoError(t, log.Seal(ctx))
	head, err := db.Head(ctx)
	require.NoError(t, err)
	checkpoint, err := proof.OpenCheckpoint(head.Checkpoint, old.public)
	require.NoError(t, err)
	signed, err := checkpoint.Sign(next)
	require.NoError(t, err)
	require.NoError(t, db.Tx(ctx, func(tx *store.Tx) error { return tx.SetCheckpoint(ctx, signed) }))
	_, err = log.Verify(ctx, proof.Trust{Key: old.public}, audit.VerifyOptions{})
	assert.ErrorIs(t, err, proof.ErrForgedRotation)
}

func TestARotationNeedsTheNewKeysSignatureToo(t *testing.T) {
	t.Parallel()
	old, next := keyFrom(t, strings.Repeat("o", 32)), keyFrom(t, strings.Repeat("n", 32))
	for signer, want := range map[keyPair]error{next: nil, old: proof.ErrForgedRotation} {
		data, err := proof.Rotation{OldKey: old.public, NewKey: next.public}.Sign(old, signer)
		require.NoError(t, err)
		_, err = proof.OpenRotation(approval.Record{Body: `{"data":` + string(data) + `}`})
		assert.Equal(t, want, err)
	}
}

func TestAForkByALeakedKeyIsCaughtByWhatCameAfterTheRotation(t *testing.T) {
	t.Parallel()
	genuine, forked, ctx := dbtest.SQLite(t), dbtest.SQLite(t), t.Context()
	_, log := openLog(t, genuine)
	leaked := keyIn(t, genuine.Dir)
	leaked.saveAs(t, filepath.Join(forked.Dir, audit.KeyFile))
	current := rotate(t, genuine)
	later, err := log.Checkpoint(ctx)
	require.NoError(t, err)
	rotate(t, forked)
	_, fork := openLog(t, forked)

	_, err = fork.Verify(ctx, proof.Trust{Key: leaked.public}, audit.VerifyOptions{})
	require.NoError(t, err, "the old key alone cannot tell")
	for _, trust := range []proof.Trust{{Key: current.public}, {Key: leaked.public, Since: later}} {
		_, err = fork.Verify(ctx, trust, audit.VerifyOptions{})
		assert.ErrorIs(t, err, proof.ErrOtherKey)
	}
}

func TestRotationsAndErasuresAtOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		s, ctx := apptest.New(t, database), t.Context()
		first := s.Audit.PublicKey()
		var work sync.WaitGroup
		var done [3]int
		for i := range done {
			log := audit.New(policy.None(), database.Open(t), dbtest.Log(t))
			work.Go(func() {
				for range 4 {
					assert.NoError(t, log.UseKey(ctx, database.Dir, ""))
					if _, err := log.Rotate(ctx, ""); err == nil {
						done[i]++
					} else {
						assert.ErrorContains(t, err, "another rotation")
					}
				}
			})
		}
		for i := range 6 {
			s.Finished(s.Propose("customer", "lookup_order", fmt.Sprintf(`{"order":"A%d"}`, i)).ID)
			_, err := s.Audit.Erase(ctx, apptest.Email("customer"))
			assert.NoError(t, err)
			_, err = s.Audit.Verify(ctx, proof.Trust{Key: first}, audit.VerifyOptions{})
			assert.NoError(t, err)
		}
		work.Wait()
		report, err := s.Audit.Verify(ctx, proof.Trust{Key: first}, audit.VerifyOptions{})
		require.NoError(t, err)
		assert.Len(t, report.Rotations, done[0]+done[1]+done[2])
		assert.Equal(t, report.Key, keyIn(t, database.Dir).public)
		keyFiles, err := filepath.Glob(filepath.Join(database.Dir, audit.KeyFile+"*"))
		require.NoError(t, err)
		assert.Len(t, keyFiles, len(report.Rotations)+1, "each key, and nothing else")
	})
}

func TestARotationWaitsForAnErasureThatIsSignedButNotCommitted(t *testing.T) {
	t.Parallel()
	database, ctx := dbtest.Postgres(t), t.Context()
	s, raw := apptest.New(t, database), tables{database.Raw(t)}
	first := s.Audit.PublicKey()
	s.Finished(s.Propose("customer", "lookup_order", `{"order":"A1"}`).ID)
	_, log := openLog(t, database)
	raw.exec(t, `
		CREATE FUNCTION slow() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(1); RETURN NEW; END' LANGUAGE plpgsql;
		CREATE TRIGGER slow BEFORE INSERT ON audit_events FOR EACH ROW WHEN (NEW.type = 'log.erased') EXECUTE FUNCTION slow()`)
	var erasing sync.WaitGroup
	erasing.Go(func() {
		_, err := s.Audit.Erase(ctx, apptest.Email("customer"))
		assert.NoError(t, err)
	})
	apptest.Eventually(t, "the erasure is about to commit", func() bool {
		var n int
		require.NoError(t, raw.QueryRow(`SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()`).Scan(&n))
		return n > 0
	})
	_, err := log.Rotate(ctx, "")
	require.NoError(t, err)
	erasing.Wait()
	report, err := log.Verify(ctx, proof.Trust{Key: first}, audit.VerifyOptions{})
	require.NoError(t, err)
	assert.Positive(t, report.Erased)
}

func TestNoPackIsSignedByAKeyThatWasReplacedDuringItsExport(t *testing.T) {
	t.Parallel()
	database := dbtest.SQLite(t)
	_, log := openLog(t, database)
	var once sync.Once
	err := log.ExportWithProgress(t.Context(), account.CommandLine(), audit.Pack, audit.Filter{}, &bytes.Buffer{}, func(int64) {
		once.Do(func() { rotate(t, database) })
	})
	assert.ErrorContains(t, err, "replaced during the export")
}

func TestARotationThatWasKilledAfterItsCommitIsFinished(t *testing.T) {
	t.Parallel()
	database, ctx := dbtest.SQLite(t), t.Context()
	_, running := openLog(t, database)
	old, path := keyIn(t, database.Dir), filepath.Join(database.Dir, audit.KeyFile)
	next := rotate(t, database)
	retired := fmt.Sprintf("%s.retired-%08x", path, old.KeyHash())
	require.NoError(t, os.Rename(path, fmt.Sprintf("%s.next-%08x", path, next.KeyHash())))
	require.NoError(t, os.Rename(retired, path))

	latest, err := running.Latest(ctx)
	require.NoError(t, err)
	assert.Equal(t, next.public, latest.Key)
	openLog(t, database)
	assert.Equal(t, next.public, keyIn(t, database.Dir).public)
	kept, err := os.ReadFile(retired)
	require.NoError(t, err)
	assert.Equal(t, old.secret+"\n", string(kept))
}

func TestRotateRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	database, ctx := dbtest.SQLite(t), t.Context()
	openLog(t, database)
	first := keyIn(t, database.Dir)
	current := rotate(t, database)
	_, log := openLog(t, database)
	file := filepath.Join(t.TempDir(), "new.key")
	_, err := log.Rotate(ctx, file)
	assert.ErrorContains(t, err, "does not exist")
	for secret, want := range map[string]string{
		first.secret: "needs a new one", current.secret: "needs a new one", "short": "too short", current.public: "holds a public key",
	} {
		_, err := log.Rotate(ctx, keyPair{secret: secret}.saveAs(t, file))
		assert.ErrorContains(t, err, want)
	}
	tables{database.Raw(t)}.exec(t, `UPDATE settings SET value = 'damaged' WHERE name = 'audit_checkpoint'`)
	_, err = log.Rotate(ctx, "")
	assert.ErrorIs(t, err, audit.ErrDiverged)
	assert.Equal(t, current.public, keyIn(t, database.Dir).public)
}
