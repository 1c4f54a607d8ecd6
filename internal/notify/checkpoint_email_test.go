package notify_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

const toAuditors = `notify: {checkpoints: {to: [" Ines@Example.com ", "Ines <ines@example.com>", vault@example.com]}}`

// checkpointsDue returns the emails that go now.
func (f mailFixture) checkpointsDue() inboxes {
	f.T.Helper()
	f.allLookForCheckpoints()
	return f.delivered()
}

func TestEachAddressIsEmailedTheCheckpointOnceAPeriod(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := startWithMail(t, db)
		without := f.Policy.Snapshot().Fingerprint
		f.Reload(`notify: {checkpoints: {every: 24h}}`)
		assert.Equal(t, without, f.Policy.Snapshot().Fingerprint)
		f.Reload(toAuditors)
		assert.NotEqual(t, without, f.Policy.Snapshot().Fingerprint)

		got := f.checkpointsDue()
		require.Equal(t, "ines vault", got.names())
		first := got["ines"]
		report, err := f.Audit.Verify(t.Context(), proof.Trust{Key: f.Audit.PublicKey(), Since: first.File}, audit.VerifyOptions{})
		require.NoError(t, err)
		assert.Positive(t, report.Since.Size)
		assert.Contains(t, first.Text, "--since "+first.FileName)
		assert.Contains(t, first.HTML, "--since "+first.FileName)
		assert.Contains(t, first.Text, f.Audit.PublicKey())

		f.Advance(23 * time.Hour)
		f.Restart()
		if db.URL != "" {
			f.Replica()
		}
		assert.Empty(t, f.checkpointsDue())
		f.Advance(time.Hour)
		got = f.checkpointsDue()
		require.Equal(t, "ines vault", got.names())
		assert.Equal(t, first.File, got["ines"].File, "the log has not grown")

		_, err = f.Restored(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "ines vault", f.checkpointsDue().names())

		rotated, err := f.Audit.Rotate(t.Context(), "")
		require.NoError(t, err)
		assert.Contains(t, f.checkpointsDue()["ines"].Text, rotated.NewKey)
	})
}

func TestAnOutageEndsWithOneCheckpoint(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := startWithMail(t, db)
		f.smtp.refusing.Store("ines@")
		f.Reload(toAuditors)
		var replaced int64
		for range 3 {
			assert.Equal(t, "vault", f.checkpointsDue().names())
			require.Len(t, f.failed(), 1)
			assert.NotEqual(t, replaced, f.failed()[0].ID, "each period tries afresh")
			replaced = f.failed()[0].ID
			f.Advance(24 * time.Hour)
		}
		assert.Equal(t, "vault", f.checkpointsDue().names())
		f.SetRoles("customer2", "auditor")
		f.smtp.refusing.Store("")
		f.runNow(`kind = 'checkpoint_email'`)
		got := f.delivered()
		require.Equal(t, "ines", got.names())
		latest, err := f.Audit.Checkpoint(t.Context())
		require.NoError(t, err)
		assert.Equal(t, latest, got["ines"].File)
	})
}

func TestASilentMailServerGathersNoCheckpoints(t *testing.T) {
	t.Parallel()
	silent := listen(t)
	defer func() { require.NoError(t, silent.Close()) }()
	f := start(t, dbtest.SQLite(t), emailConfig("smtp", smtpPassword, silent.Addr().String()), `notify: {checkpoints: {to: ines@example.com}}`)
	for range 3 {
		f.allLookForCheckpoints()
		f.Advance(24 * time.Hour)
	}
	assert.Equal(t, 1, f.jobsEver(`kind = 'checkpoint_email'`))
}

func TestAShortPeriodHoldsForEmailAndWebhooks(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := startWithMail(t, dbtest.SQLite(t))
	f.Reload(eventsConfig(hook.URL, "log.checkpoint"), `notify: {checkpoints: {to: ines@example.com, every: 1s}}`)
	apptest.Eventually(t, "each has two", func() bool { return len(hook.all()) >= 2 && len(f.smtp.all()) >= 2 })
}

func TestNoCheckpointIsEmailedOfABrokenSeal(t *testing.T) {
	t.Parallel()
	f := startWithMail(t, dbtest.SQLite(t))
	require.NoError(t, f.Audit.Seal(t.Context()))
	_, err := f.raw.Exec(`UPDATE settings SET value = 'forged' WHERE name = 'audit_checkpoint'`)
	require.NoError(t, err)
	f.Reload(`notify: {checkpoints: {to: [ines@example.com]}}`)
	assert.Empty(t, f.checkpointsDue())
	require.Len(t, f.failed(), 1)
	assert.Contains(t, f.failed()[0].Error, "does not match its last signed checkpoint")

	f.Reload(`notify: {checkpoints: {to: null}}`)
	assertRetrySays(f.fixture, "Its recipient is no longer in notify.checkpoints.to.")
}
