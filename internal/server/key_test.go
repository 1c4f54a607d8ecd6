package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/policy"
)

func TestAServerWithoutTheNewKeySaysSoAndLosesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		m, ctx := startMonitored(t, db), t.Context()
		first, auditor := m.Audit.PublicKey(), pagetest.SignedIn(t, m.Stack, "auditor")
		elsewhere, here := filepath.Join(t.TempDir(), audit.KeyFile), filepath.Join(db.Dir, audit.KeyFile)
		require.NoError(t, os.Link(here, elsewhere))
		log := audit.New(policy.None(), db.Open(t), dbtest.Log(t))
		require.NoError(t, log.UseKey(ctx, filepath.Dir(elsewhere), ""))
		done, err := log.Rotate(ctx, "")
		require.NoError(t, err)

		m.awaitLog("this server has stopped sealing until it gets the new audit key")
		m.awaitReadyz(http.StatusServiceUnavailable, "the audit key was replaced")
		admin := pagetest.SignedIn(t, m.Stack, "admin")
		assert.Contains(t, admin.Get("/admin/health").Text(), "this server lacks the new one")
		m.SetRoles("customer2", "auditor")
		page := auditor.Get("/audit/seal").Text()
		for _, want := range []string{"this server seals nothing until it has the new one", first, done.NewKey, "The log’s first key"} {
			assert.Contains(t, page, want)
		}
		assert.NotContains(t, strings.ToLower(auditor.Get("/audit").Text()), "seal broken")
		assert.Equal(t, http.StatusOK, auditor.Get("/audit/authority").Status)
		assert.Contains(t, auditor.Get("/audit/export?format=pack").Text(), "this server cannot sign until it has the new one")
		assert.NotContains(t, m.logged(), audit.ErrDiverged.Error())

		require.NoError(t, os.Rename(elsewhere, here))
		m.awaitReadyz(http.StatusOK, "ok")
		assert.NotContains(t, admin.Get("/admin/health").Text(), "lacks the new one")
		apptest.Eventually(t, "every event is sealed", func() bool {
			report, err := m.Audit.Verify(ctx, proof.Trust{Key: first}, audit.VerifyOptions{})
			require.NoError(t, err)
			return report.Unsealed == 0
		})
	})
}
