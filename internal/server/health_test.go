package server_test

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
	"countersign/internal/server"
)

// monitored is a server with little patience, as its operator sees it.
type monitored struct {
	*apptest.Stack
	metricsURL, logPath string
}

func startMonitored(t *testing.T, db dbtest.Database, overlays ...string) monitored {
	m := monitored{logPath: filepath.Join(t.TempDir(), "log")}
	file, err := os.Create(m.logPath)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.logged())
		}
		require.NoError(t, file.Close())
	})
	options := server.Options{Patience: 3 * time.Second, Log: slog.New(slog.NewTextHandler(file, nil))}
	m.Stack = apptest.NewWorld(t, db, config.OpenAICompatible).Start(options, overlays...)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	m.ServeMetrics(listener)
	m.metricsURL = server.URLOf(listener) + "/metrics"
	return m
}

func (m monitored) logged() string {
	text, err := os.ReadFile(m.logPath)
	require.NoError(m.T, err)
	return string(text)
}

func (m monitored) fetch(url string) (int, string) {
	res, err := http.Get(url)
	require.NoError(m.T, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(m.T, err)
	return res.StatusCode, string(body)
}

func (m monitored) awaitLog(text string) {
	m.T.Helper()
	apptest.Eventually(m.T, "the log says "+text, func() bool { return strings.Contains(m.logged(), text) })
}

func (m monitored) awaitReadyz(status int, text string) {
	m.T.Helper()
	apptest.Eventually(m.T, "/readyz says "+text, func() bool {
		got, body := m.fetch(m.URL + "/readyz")
		return got == status && strings.Contains(body, text)
	})
}

func TestTroubleIsReportedUntilItEnds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ check, cause, trigger, failure string }{
		{"jobs", "the workers are stuck", "UPDATE ON river_job FOR EACH STATEMENT", "PERFORM pg_sleep(2)"},
		{"seal", "the sealing of the audit log lags", "UPDATE ON audit_events FOR EACH STATEMENT", "RAISE 'broken'"},
		{"database", "the database's disk is full", "INSERT ON settings FOR EACH STATEMENT", "RAISE disk_full"},
		{"database", "the database is read-only", "INSERT ON settings FOR EACH STATEMENT", "RAISE read_only_sql_transaction"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			t.Parallel()
			m := startMonitored(t, dbtest.Postgres(t))
			m.awaitReadyz(http.StatusOK, "ok")
			raw := m.Database.Raw(t)
			_, err := raw.Exec(`
				CREATE FUNCTION trouble() RETURNS trigger AS $$BEGIN ` + c.failure + `; RETURN NULL; END$$ LANGUAGE plpgsql;
				CREATE TRIGGER trouble BEFORE ` + c.trigger + ` EXECUTE FUNCTION trouble()`)
			require.NoError(t, err)
			m.SetRoles("customer2", "auditor") // something to seal

			m.awaitLog(`msg="not ready" check=` + c.check + ` cause="` + c.cause) // though nobody has asked
			m.awaitReadyz(http.StatusServiceUnavailable, "not ready: "+c.cause)
			_, metrics := m.fetch(m.metricsURL)
			assert.Contains(t, metrics, `countersign_healthy{check="`+c.check+`"} 0`)

			_, err = raw.Exec(`CREATE OR REPLACE FUNCTION trouble() RETURNS trigger AS 'BEGIN RETURN NULL; END' LANGUAGE plpgsql`)
			require.NoError(t, err)
			m.awaitReadyz(http.StatusOK, "ok")
			m.awaitLog("msg=recovered check=" + c.check)
			_, metrics = m.fetch(m.metricsURL)
			assert.Contains(t, metrics, `countersign_healthy{check="`+c.check+`"} 1`)
		})
	}
}

func TestADiskThatTakesOnlySmallWritesIsFull(t *testing.T) {
	t.Parallel()
	m := startMonitored(t, dbtest.Postgres(t))
	customer := m.Client("customer")
	_, err := m.Database.Raw(t).Exec(`
		CREATE FUNCTION full_disk() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
		CREATE TRIGGER full_disk BEFORE INSERT ON audit_events EXECUTE FUNCTION full_disk()`)
	require.NoError(t, err)
	_, err = customer.Propose(t.Context(), routineRefund())
	requireUnavailable(t, err)
	m.awaitLog("the database's disk is full")
	m.awaitReadyz(http.StatusServiceUnavailable, "not ready: the database's disk is full")
	assert.Empty(t, m.Shop.Ledger())
}

func TestStrandedCallsAreCountedButFailNoProbe(t *testing.T) {
	t.Parallel()
	m := startMonitored(t, dbtest.SQLite(t), `rules: [{name: held, tools: [send_email], then: review, reviewers: [director]}]`)
	m.Disable("director2")
	m.Propose("customer", "send_email", `{}`)
	m.Propose("director", "send_email", `{}`)
	_, metrics := m.fetch(m.metricsURL)
	assert.Contains(t, metrics, "\ncountersign_stranded_calls 1\n")
	for _, probe := range []string{"/healthz", "/readyz"} {
		apptest.Eventually(t, probe+" is well", func() bool {
			status, _ := m.fetch(m.URL + probe)
			return status == http.StatusOK
		})
	}
}
