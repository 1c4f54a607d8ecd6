package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func TestVerifyTakesTheCheckpointOfAWebhook(t *testing.T) {
	t.Parallel()
	dir, db := t.TempDir(), dbtest.SQLite(t)
	since, config := filepath.Join(dir, "checkpoint.txt"), filepath.Join(dir, "config.yaml")
	var saved atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event struct{ Data struct{ Checkpoint string } }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&event))
		assert.NoError(t, os.WriteFile(since, []byte(event.Data.Checkpoint), 0o600))
		saved.Store(true)
	}))
	defer receiver.Close()
	s := apptest.New(t, db, fmt.Sprintf("notify: {webhooks: [{url: %q, secret: whsec_c2VjcmV0, events: [log.checkpoint]}]}", receiver.URL))
	apptest.Eventually(t, "the checkpoint is saved", saved.Load)
	s.Finished(s.Propose("customer", "issue_refund", apptest.RefundOf("10")).ID)
	require.NoError(t, s.Audit.Seal(t.Context()))

	require.NoError(t, os.WriteFile(config, []byte(os.Expand(string(s.ConfigText()), func(name string) string { return s.Env[name] })), 0o600))
	said := typed(t, "", "verify", "--key", s.Audit.PublicKey(), "--since", since, "--config", config, "--data", db.Dir, "--database", db.URL)
	require.Zero(t, said.status, said.stderr)
	assert.Contains(t, said.stdout, "The log extends the earlier checkpoint")
}
