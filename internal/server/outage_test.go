package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func routineRefund() apptest.NewCall {
	return apptest.NewCall{Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(apptest.RefundOf("150"))}
}

func requireUnavailable(t *testing.T, err error) {
	t.Helper()
	var problem *apptest.Problem
	require.ErrorAs(t, err, &problem)
	require.Equal(t, http.StatusServiceUnavailable, problem.Status)
	require.Equal(t, approval.Unavailable, problem.Code)
	require.Contains(t, problem.Detail, "may or may not have been made")
}

// behindProxy gives the test itself a direct connection.
func behindProxy(t *testing.T, overlays ...string) (monitored, *dbtest.Proxy) {
	direct := dbtest.Postgres(t)
	proxy := direct.Proxy(t)
	m := startMonitored(t, proxy.Database, overlays...)
	m.Database = direct
	return m, proxy
}

func (m monitored) awaitRows(what, query string) {
	m.T.Helper()
	raw := m.Database.Raw(m.T)
	apptest.Eventually(m.T, what, func() (ok bool) {
		require.NoError(m.T, raw.QueryRow(query).Scan(&ok))
		return ok
	})
}

func (m monitored) awaitOutcome(outcome approval.Outcome) {
	m.T.Helper()
	m.awaitRows("the one call is "+string(outcome), `SELECT count(*) = 1 AND bool_and(outcome = '`+string(outcome)+`') FROM calls`)
}

func TestJobsAndSealingOutliveASilentConnection(t *testing.T) {
	t.Parallel()
	for name, statements := range map[string][]string{
		"fetching jobs":    {"locked_jobs"},
		"holding the seal": {"UPDATE audit_events"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := dbtest.Postgres(t)
			proxy := direct.Proxy(t)
			proxy.SilenceAfter(statements...) // before they are prepared
			m := startMonitored(t, proxy.Database)
			m.Database = direct
			m.Propose("customer", "issue_refund", apptest.RefundOf("150"))
			m.awaitLog("dropped a connection on which the database did not answer")
			m.awaitOutcome(approval.Succeeded)
			m.awaitRows("all is sealed", `SELECT count(*) = count(seq) FROM audit_events`)
			m.awaitReadyz(http.StatusOK, "ok")
		})
	}
}

func TestTheAnswerToACommitIsLost(t *testing.T) {
	t.Parallel()
	t.Run("of a proposal", func(t *testing.T) {
		t.Parallel()
		m, proxy := behindProxy(t)
		customer := m.Client("customer").WithKey("once")
		proxy.SilenceAfter(string(approval.EventProposed), "COMMIT")
		_, err := customer.Propose(t.Context(), routineRefund())
		requireUnavailable(t, err)
		m.awaitOutcome(approval.Succeeded)
		repeat, err := customer.Propose(t.Context(), routineRefund())
		require.NoError(t, err)
		assert.Equal(t, approval.Succeeded, repeat.Outcome)
		assert.Len(t, m.Shop.Ledger(), 1)
	})
	t.Run("of a claim", func(t *testing.T) {
		t.Parallel()
		m, proxy := behindProxy(t, `tools: {issue_refund: {timeout: 1s}}`)
		proxy.SilenceAfter(string(approval.EventStarted), "COMMIT")
		m.Propose("customer", "issue_refund", apptest.RefundOf("150"))
		m.awaitOutcome(approval.Unknown)
		assert.Empty(t, m.Shop.Ledger())
	})
	t.Run("of an outcome", func(t *testing.T) {
		t.Parallel()
		m, proxy := behindProxy(t)
		proxy.SilenceAfter(string(approval.EventFinished), "COMMIT")
		c := m.Propose("customer", "issue_refund", apptest.RefundOf("150"))
		m.awaitLog("dropped a connection")
		m.awaitRows("the job is done", `SELECT bool_and(state = 'completed') FROM river_job WHERE kind = 'call'`)
		m.awaitOutcome(approval.Succeeded)
		assert.Equal(t, []approval.EventType{approval.EventProposed, approval.EventStarted, approval.EventFinished}, m.History(c.ID))
		assert.Len(t, m.Shop.Ledger(), 1)
	})
}

func TestAServerWithoutItsDatabaseSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	m, proxy := behindProxy(t)
	customer := m.Client("customer")
	proxy.Cut(true)
	_, err := customer.Propose(t.Context(), routineRefund())
	requireUnavailable(t, err)
	m.awaitReadyz(http.StatusServiceUnavailable, "not ready: the database does not answer")
	status, page := m.fetch(m.URL + "/welcome?code=any")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, page, "The database is not available.")

	proxy.Cut(false)
	m.awaitReadyz(http.StatusOK, "ok")
	_, err = customer.Propose(t.Context(), routineRefund())
	require.NoError(t, err)
	m.awaitOutcome(approval.Succeeded)
}

func TestAServerStopsWithoutItsDatabase(t *testing.T) {
	t.Parallel()
	m, proxy := behindProxy(t)
	proxy.Cut(true)
	stopped := make(chan error, 1)
	go func() { stopped <- m.Stop() }()
	select {
	case err := <-stopped:
		require.NoError(t, err)
		assert.Contains(t, m.logged(), "the last audit events were not sealed")
	case <-time.After(apptest.Patience):
		t.Fatal("the server has not stopped")
	}
}
