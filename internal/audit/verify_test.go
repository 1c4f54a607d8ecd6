package audit_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// tables changes the log as someone who owns the database could, and puts it back.
type tables struct{ *sql.DB }

var guarded = []string{"audit_events", "audit_contents", "settings"}

func unguard(t *testing.T, database dbtest.Database) tables {
	db := tables{database.Raw(t)}
	for _, trigger := range []string{"audit_events_no_delete", "audit_events_no_update", "audit_events_sealed_once", "audit_contents_no_update"} {
		if database.URL != "" {
			trigger += " ON " + strings.Join(strings.Split(trigger, "_")[:2], "_")
		}
		db.exec(t, `DROP TRIGGER `+trigger)
	}
	db.exec(t, `DROP INDEX audit_events_sealed`)
	for _, table := range guarded {
		db.exec(t, `CREATE TABLE saved_`+table+` AS SELECT * FROM `+table)
	}
	return db
}

func (db tables) exec(t require.TestingT, statement string, args ...any) {
	_, err := db.Exec(statement, args...)
	require.NoError(t, err, statement)
}

func (db tables) restore(t require.TestingT) {
	script := "BEGIN;"
	for _, table := range guarded {
		script += `DELETE FROM ` + table + `; INSERT INTO ` + table + ` SELECT * FROM saved_` + table + `;`
	}
	db.exec(t, script+"COMMIT")
}

func contentOf(seq int64) string {
	return fmt.Sprintf(`sha256 = (SELECT content_sha256 FROM audit_events WHERE seq = %d)`, seq)
}

func copyEvent(seq, to int64) string {
	const columns = `sealed_at, hashes, type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256`
	return fmt.Sprintf(`INSERT INTO audit_events (id, seq, %s) SELECT 9999, %d, %[1]s FROM saved_audit_events WHERE seq = %[3]d`, columns, to, seq)
}

func swapEvents(a, b int64) string {
	return fmt.Sprintf(`UPDATE audit_events SET seq = %d - seq WHERE seq IN (%d, %d)`, a+b, a, b)
}

func TestTamperingIsCaught(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database dbtest.Database) {
		h := newHistory(t, database)
		trust, log := h.trust(), h.offline()
		report, err := log.Verify(t.Context(), trust, audit.VerifyOptions{})
		require.NoError(t, err)
		size := report.Checkpoint.Size
		assert.Equal(t, [3]int64{4, 0, 0}, [3]int64{report.Erased, report.Unsealed, report.Late})

		db := unguard(t, database)
		var seq int64
		require.NoError(t, db.QueryRow(`SELECT seq FROM audit_events WHERE decision = 'rejected'`).Scan(&seq))
		event, at := fmt.Sprintf(`seq %d, type "call.reviewed", call %q`, seq, h.calls["rejected"]), fmt.Sprintf(" WHERE seq = %d", seq)
		for name, c := range map[string]struct{ statement, want string }{
			"a changed decision": {`UPDATE audit_events SET decision = 'approved'` + at, event + ": it was changed"},
			"changed content":    {`UPDATE audit_contents SET body = replace(body, '6000', '60') WHERE ` + contentOf(seq), event + ": its content was changed"},
			"a changed channel":  {`UPDATE audit_contents SET body = replace(body, '"channel":"page"', '"channel":"slack"') WHERE ` + contentOf(seq), event + ": its content was changed"},
			"removed content":    {`DELETE FROM audit_contents WHERE ` + contentOf(seq), event + ": its content is missing"},
			"a removed event":    {`DELETE FROM audit_events` + at, fmt.Sprintf("seq %d is missing", seq)},
			"an unsealed event":  {`UPDATE audit_events SET seq = NULL` + at, fmt.Sprintf("seq %d is missing", seq)},
			"a removed tail":     {fmt.Sprintf(`DELETE FROM audit_events WHERE seq >= %d`, seq), fmt.Sprintf("seq %d is missing, and all after it", seq)},
			"an inserted event":  {copyEvent(seq, seq), "event id 9999, " + event},
			"one put first":      {copyEvent(seq, -1), "it was inserted"},
			"one put last":       {copyEvent(seq, size), "it was inserted"},
			"reordered events":   {swapEvents(seq, seq+1), fmt.Sprintf("seq %d,", seq)},
			"no checkpoint":      {`DELETE FROM settings`, "no signed checkpoint"},
			"a forged checkpoint": {
				`UPDATE settings SET value = replace(value, 'time 2', 'time 1') WHERE name = 'audit_checkpoint'`, "signature does not match",
			},
			"a removed erasure": {
				`DELETE FROM audit_contents WHERE body LIKE '%log.erased%'`, h.calls["erased"] + `": its content is missing`,
			},
		} {
			t.Run(name, func(t *testing.T) {
				defer db.restore(t)
				db.exec(t, c.statement)
				_, err := log.Verify(t.Context(), proof.Trust{Key: trust.Key}, audit.VerifyOptions{})
				assert.ErrorContains(t, err, c.want)
			})
		}

		t.Run("a changed event with its hashes", func(t *testing.T) {
			defer db.restore(t)
			db.exec(t, `UPDATE audit_events SET sealed_at = sealed_at + 1`+at)
			var tree proof.Tree
			for r, err := range database.Open(t).SealedRecords(t.Context(), size) {
				require.NoError(t, err)
				db.exec(t, `UPDATE audit_events SET hashes = $1 WHERE seq = $2`, tree.Append(proof.Leaf(r.Envelope)), r.Seq)
			}
			_, err := log.Verify(t.Context(), proof.Trust{Key: trust.Key}, audit.VerifyOptions{})
			assert.ErrorContains(t, err, "not those that were signed")
			_, err = log.Checkpoint(t.Context())
			assert.ErrorIs(t, err, audit.ErrDiverged, "no later signature vouches for it")
		})

		t.Run("an erasure without the key", func(t *testing.T) {
			defer db.restore(t)
			var forged approval.Erasure
			forged.Events = make([]int64, 1)
			require.NoError(t, db.QueryRow(`SELECT id FROM audit_events`+at).Scan(&forged.Events[0]))
			data, err := json.Marshal(forged)
			require.NoError(t, err)
			db.exec(t, `DELETE FROM audit_contents WHERE `+contentOf(seq))
			require.NoError(t, database.Open(t).Tx(t.Context(), func(tx *store.Tx) error {
				_, err := tx.Log(approval.Event{Type: approval.EventErased, Data: data})
				return err
			}))
			_, err = log.Verify(t.Context(), trust, audit.VerifyOptions{})
			assert.ErrorContains(t, err, event+": its content is missing")
		})

		t.Run("by the key's holder", func(t *testing.T) {
			latest, err := log.Checkpoint(t.Context())
			require.NoError(t, err)
			for want, statement := range map[string]string{
				"cut short": fmt.Sprintf(`DELETE FROM audit_events WHERE seq = %d`, size-1),
				"rebuilt":   `DELETE FROM audit_events WHERE decision = 'invalid'; ` + copyEvent(seq, size),
			} {
				db.exec(t, statement+`; UPDATE audit_events SET seq = NULL; DELETE FROM settings`)
				_, resealed := openLog(t, database)
				require.NoError(t, resealed.Seal(t.Context()))
				_, err = resealed.Verify(t.Context(), proof.Trust{Key: trust.Key}, audit.VerifyOptions{})
				assert.NoError(t, err, "only an earlier checkpoint shows it")
				_, err = resealed.Verify(t.Context(), proof.Trust{Key: trust.Key, Since: latest}, audit.VerifyOptions{})
				assert.ErrorContains(t, err, want)
				db.restore(t)
			}
		})

		t.Run("at random", func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				defer db.restore(t)
				result, err := db.Exec(drawTampering(t, size))
				require.NoError(t, err)
				if changed, err := result.RowsAffected(); err != nil || changed == 0 {
					t.Skip("that content was erased")
				}
				_, err = log.Verify(t.Context(), trust, audit.VerifyOptions{})
				require.Error(t, err)
			})
		})
		_, err = log.Verify(t.Context(), trust, audit.VerifyOptions{})
		assert.NoError(t, err, "once all is put back")
	})
}

func drawTampering(t *rapid.T, size int64) string {
	seq := rapid.Int64Range(0, size-1).Draw(t, "seq")
	other := (seq + rapid.Int64Range(1, size-1).Draw(t, "distance")) % size
	text := rapid.SampledFrom([]string{"type", "call_id", "agent", "tool", "rule", "decision", "outcome", "reviewer", "content_sha256"}).Draw(t, "text")
	number := rapid.SampledFrom([]string{"seq", "at", "sealed_at"}).Draw(t, "number")
	at := fmt.Sprintf(" WHERE seq = %d", seq)
	return rapid.SampledFrom([]string{
		`UPDATE audit_events SET ` + text + ` = ` + text + ` || 'x'` + at,
		`UPDATE audit_events SET ` + number + ` = ` + number + ` + 1` + at,
		`UPDATE audit_events SET id = id + 1000` + at,
		`UPDATE audit_events SET hashes = NULL` + at,
		`UPDATE audit_events SET hashes = substr(hashes, 1, 4)` + at,
		fmt.Sprintf(`UPDATE audit_contents SET body = substr(body, 1, %d) || '~' || substr(body, %d) WHERE `, other, other+2) + contentOf(seq),
		`UPDATE audit_contents SET salt = 'x' WHERE ` + contentOf(seq),
		`DELETE FROM audit_contents WHERE ` + contentOf(seq),
		`DELETE FROM audit_events` + at,
		copyEvent(seq, other),
		swapEvents(seq, other),
	}).Draw(t, "statement")
}

func TestServersSealByThemselves(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.Postgres(t))
	for _, server := range []*apptest.Stack{s, s.Replica()} {
		for range 5 {
			server.Finished(server.Propose("customer", "lookup_order", `{"order":"A1"}`).ID)
		}
	}
	apptest.Eventually(t, "every event is sealed", func() bool {
		report, err := s.Audit.Verify(t.Context(), proof.Trust{}, audit.VerifyOptions{})
		require.NoError(t, err)
		return report.Unsealed == 0 && report.Checkpoint.Size == int64(len(s.Events()))
	})
}

func TestAKeyThatWasNotRotatedInIsRefused(t *testing.T) {
	t.Parallel()
	database := dbtest.SQLite(t)
	_, log := openLog(t, database)
	assert.ErrorContains(t, log.UseKey(t.Context(), database.Dir, strings.Repeat("k", 32)), "wrong audit key")
	assert.ErrorContains(t, log.UseKey(t.Context(), database.Dir, "short"), "too short")
	assert.ErrorContains(t, log.UseKey(t.Context(), database.Dir, log.PublicKey()), "holds a public key")
	assert.ErrorContains(t, log.UseKey(t.Context(), t.TempDir(), ""), "the audit key is missing")

	_, other := openLog(t, dbtest.SQLite(t))
	_, err := log.Verify(t.Context(), proof.Trust{Key: other.PublicKey()}, audit.VerifyOptions{})
	assert.ErrorContains(t, err, "signed with another key")
}
