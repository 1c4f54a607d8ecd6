//go:debug x509usefallbackroots=1

package notify_test

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// trustedTLS has a certificate for 127.0.0.1, the only one that these tests trust.
var trustedTLS *tls.Config

func TestMain(m *testing.M) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	x509.SetFallbackRoots(roots)
	trustedTLS = &tls.Config{Certificates: source.TLS.Certificates}
	dbtest.Main(m, browser.Close)
}

// record is what a server has received.
type record[T any] struct {
	mu   sync.Mutex
	seen []T
}

func (r *record[T]) add(v T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, v)
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

// take returns what has come since the last take.
func (r *record[T]) take() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.seen
	r.seen = nil
	return seen
}

// overheard is a test whose server's log can be read back.
type overheard struct {
	testing.TB
	lines record[string]
}

func (o *overheard) Output() io.Writer { return io.MultiWriter(o, o.TB.Output()) }

func (o *overheard) Write(p []byte) (int, error) {
	o.lines.add(string(p))
	return len(p), nil
}

type fixture struct {
	*apptest.Stack
	raw *sql.DB
	log *overheard
}

func start(t *testing.T, db dbtest.Database, overlays ...string) fixture {
	log := &overheard{TB: t}
	return fixture{apptest.New(log, db, overlays...), db.Raw(t), log}
}

func (f fixture) logged() string { return strings.Join(f.log.lines.all(), "") }

func (f fixture) refund(name, amount string) approval.Call {
	f.T.Helper()
	return f.Propose(name, "issue_refund", apptest.RefundOf(amount))
}

func (f fixture) refundFor(person string) approval.Call {
	f.T.Helper()
	c, _, err := f.Engine.Propose(f.T.Context(), f.Actor("app"),
		engine.Proposal{Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOf("5000"), OnBehalfOf: person})
	require.NoError(f.T, err)
	return c
}

// column returns the first column of a query's rows.
func column[T any](f fixture, query string) []T {
	f.T.Helper()
	rows, err := f.raw.Query(query)
	require.NoError(f.T, err)
	defer rows.Close()
	var values []T
	for rows.Next() {
		var v T
		require.NoError(f.T, rows.Scan(&v))
		values = append(values, v)
	}
	require.NoError(f.T, rows.Err())
	return values
}

// jobs returns the ids of the unfinished jobs that meet a condition.
func (f fixture) jobs(condition string) []int64 {
	return column[int64](f, `SELECT id FROM river_job WHERE finalized_at IS NULL AND `+condition)
}

// runNow has the waiting jobs that meet a condition run ahead of their time. It is
// one statement, since River's own retry would repeat a job that has just finished.
func (f fixture) runNow(condition string) {
	_, err := f.raw.Exec(`UPDATE river_job SET state = 'available', scheduled_at = created_at
		WHERE state IN ('available', 'scheduled', 'retryable') AND ` + condition)
	require.NoError(f.T, err)
}

func (f fixture) announced() {
	f.T.Helper()
	apptest.Eventually(f.T, "the news is announced", func() bool {
		return len(f.jobs(`kind IN ('announce', 'announce_run', 'reminder', 'loan', 'handover', 'stranded', 'reviewers', 'escalation') AND state <> 'scheduled'`)) == 0
	})
}

// settle waits until everything that is due has been sent or has failed twice,
// skipping the time in which letters gather and the first retry waits.
func (f fixture) settle() {
	f.T.Helper()
	f.announced()
	f.Advance(10 * time.Second)
	const due = `kind IN ('email', 'invitation', 'password_reset', 'slack', 'slack_post', 'webhook', 'run_webhook', 'checkpoint_webhook', 'checkpoint_email')
		AND state <> 'retryable'`
	apptest.Eventually(f.T, "the notifications are sent", func() bool {
		f.runNow(due)
		return len(f.jobs(due)) == 0
	})
}

func (f fixture) failed() []store.FailedJob {
	f.T.Helper()
	health, err := f.Accounts.Health(f.T.Context(), f.Actor("admin"))
	require.NoError(f.T, err)
	return health.FailedJobs
}
