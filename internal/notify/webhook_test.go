package notify_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

const (
	hookSecret  = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	otherSecret = "whsec_ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA="
	secretPath  = "/services/T1/B2/very-secret"
	hang        = 0 // as a status: never answer
)

type posted struct {
	Header http.Header
	Body   []byte
}

// endpoint receives webhooks or Slack's posts.
type endpoint struct {
	record[posted]
	URL    string
	status atomic.Int64
}

func newEndpoint(t *testing.T, status int64) *endpoint {
	e := &endpoint{}
	e.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		status := e.status.Load()
		e.add(posted{r.Header, body})
		if status == hang {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, r.URL.Path, int(status))
	}))
	t.Cleanup(server.Close)
	e.URL = server.URL + secretPath
	return e
}

func hooksConfig(urls ...string) string {
	var hooks []string
	for _, url := range urls {
		hooks = append(hooks, fmt.Sprintf("{url: %q, secret: %q}", url, hookSecret))
	}
	return "notify: {webhooks: [" + strings.Join(hooks, ", ") + "]}"
}

func slackConfig(url string) string { return fmt.Sprintf("notify: {slack: {webhook_url: %q}}", url) }

func serveFacts(f fixture) {
	f.Shop.Handle("facts", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"risk": "staff only"}`) })
}

type event struct {
	Type      string
	Timestamp time.Time
	Data      approval.Call
}

func (p posted) requireSigned(t *testing.T, secret string) {
	t.Helper()
	hook, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	require.NoError(t, hook.Verify(p.Body, p.Header))
}

func (p posted) verified(t *testing.T, secret string) (e event) {
	t.Helper()
	p.requireSigned(t, secret)
	require.NoError(t, json.Unmarshal(p.Body, &e))
	return e
}

func TestWebhooksAreSignedAndCarryTheCallAsItWas(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := start(t, dbtest.SQLite(t), withFacts,
		fmt.Sprintf("notify: {webhooks: [{url: %q, secret: %q}, {url: %[1]q, secret: %[3]q}]}", hook.URL, hookSecret, otherSecret))
	serveFacts(f)
	result := strings.Repeat("x", 5000)
	f.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, result) })
	ids := map[string]bool{}
	received := func() map[string]event {
		f.settle()
		events := map[string]event{}
		for _, p := range hook.take() {
			e := p.verified(t, hookSecret)
			p.verified(t, otherSecret)
			assert.NotContains(t, string(p.Body), "staff only")
			assert.NotContains(t, ids, p.Header.Get("webhook-id"))
			require.NotContains(t, events, e.Type)
			events[e.Type], ids[p.Header.Get("webhook-id")] = e, true
		}
		return events
	}

	c := f.refund("customer", "9007199254740993")
	edit := apptest.Edit(apptest.RefundOf("500.10"))
	edit.Note = "staff only"
	f.Decide("director", c.ID, edit)
	f.Finished(c.ID)
	events := received()
	require.Len(t, events, 3)
	pending, decided, finished := events["call.pending"], events["call.decided"].Data, events["call.finished"].Data
	assert.Equal(t, c.ID, pending.Data.ID)
	assert.Equal(t, approval.Pending, pending.Data.Decision)
	assert.Equal(t, c.Arguments, pending.Data.Arguments)
	assert.True(t, c.RequestedAt.Equal(pending.Timestamp))
	assert.Equal(t, approval.Edited, decided.Decision)
	assert.EqualValues(t, apptest.RefundOf("500.10"), decided.Arguments)
	assert.Equal(t, approval.Succeeded, finished.Outcome)
	assert.Equal(t, result[:4096], finished.Result)
	assert.Equal(t, approval.Hash(result), finished.ResultSHA256)

	_, err := f.Engine.Withdraw(t.Context(), f.Actor("customer"), f.refund("customer", "5000").ID)
	require.NoError(t, err)
	assert.Equal(t, approval.Withdrawn, received()["call.decided"].Data.Decision)

	c = f.refund("customer", "5000")
	f.Advance(24 * time.Hour)
	require.NoError(t, f.Engine.Expire(t.Context(), c.ID))
	assert.Equal(t, approval.Expired, received()["call.decided"].Data.Decision)

	f.Finished(f.refund("customer", "150").ID)
	assert.Equal(t, approval.Allowed, received()["call.finished"].Data.Decision)
}

func TestAFailedWebhookIsRetriedUnderItsIDUntilGivenUp(t *testing.T) {
	t.Parallel()
	good, bad := newEndpoint(t, http.StatusOK), newEndpoint(t, http.StatusTemporaryRedirect)
	f := start(t, dbtest.SQLite(t), hooksConfig(good.URL, bad.URL))
	f.refund("customer", "5000")
	var failedAt, retryAt time.Time
	apptest.Eventually(t, "the first attempt fails", func() bool {
		return f.raw.QueryRow(`SELECT attempted_at, scheduled_at FROM river_job WHERE errors IS NOT NULL AND state = 'available'`).Scan(&failedAt, &retryAt) == nil
	})
	assert.WithinRange(t, retryAt, failedAt.Add(time.Second), failedAt.Add(30*time.Second))

	for f.settle(); !f.failed()[0].GivenUp; f.settle() {
		f.runNow(`kind = 'webhook'`)
	}
	assert.Regexp(t, `^sending to 127.0.0.1:\d+: it answered 307 Temporary Redirect: (/\[hidden\]){4}$`, f.failed()[0].Error)
	require.Len(t, bad.all(), 10)

	f.Restart(hooksConfig(bad.URL, good.URL))
	bad.status.Store(http.StatusAccepted)
	require.NoError(t, f.Accounts.RetryJob(t.Context(), f.Actor("admin"), f.failed()[0].ID))
	f.settle()
	assert.Empty(t, f.failed())
	require.Len(t, good.all(), 1)
	require.Len(t, bad.all(), 11)
	for _, p := range bad.all() {
		p.verified(t, hookSecret)
		assert.Equal(t, good.all()[0].Header.Get("webhook-id"), p.Header.Get("webhook-id"))
		assert.Equal(t, good.all()[0].Body, p.Body)
	}
}

func TestDestinationsThatHangHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	good, hung, silentMail := newEndpoint(t, http.StatusOK), newEndpoint(t, hang), listen(t)
	defer func() { assert.NoError(t, silentMail.Close()) }()
	f := start(t, dbtest.SQLite(t), hooksConfig(hung.URL, good.URL), slackConfig(hung.URL),
		emailConfig("smtp", smtpPassword, silentMail.Addr().String()))
	f.Ask(slices.Repeat([]llmtest.Call{apptest.Refund("5000")}, 20)...)
	c := f.refund("customer", "5000")
	f.Decide("manager", c.ID, apptest.Approve())
	assert.Equal(t, approval.Succeeded, f.Finished(c.ID).Outcome)
	apptest.Eventually(t, "the good receiver has everything", func() bool { return len(good.all()) == 23 })
	assert.Less(t, len(hung.all()), 23+21, "the others are still behind")

	f.Advance(time.Minute)
	f.runNow(`kind = 'email'`)
	conn, err := silentMail.Accept()
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	require.NoError(t, f.Stop())
	assert.Empty(t, f.jobs(`kind = 'email' AND errors IS NOT NULL`), "a shutdown ends the session, and costs no attempt")
}

func TestJobsAndLogsHoldNoSecretAndNoContent(t *testing.T) {
	t.Parallel()
	refusing := newEndpoint(t, http.StatusForbidden)
	// Its answer is not HTTP, and quotes the request.
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer func() { assert.NoError(t, conn.Close()) }()
			fmt.Fprintf(conn, "POST %s\r\n\r\n", r.RequestURI)
		}
	}))
	defer echoing.Close()
	f := startWithMail(t, dbtest.SQLite(t), hooksConfig(refusing.URL), slackConfig(echoing.URL+secretPath+"?key=very-secret"))
	f.smtp.refusing.Store("manager@")
	f.Propose("customer", "issue_refund", `{"order": "private-order", "amount": 5000}`)
	f.settle()
	require.Len(t, f.failed(), 3)
	stored := column[string](f.fixture, `SELECT json(args) || coalesce(json(errors), '') FROM river_job`)
	assert.NotRegexp(t, "very-secret|s3cret|whsec_|private-order|customer@", f.logged()+strings.Join(stored, "\n"))
	assert.Contains(t, f.logged(), "notification not delivered")
}

func TestNothingIsSentOfAnErasedCall(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusBadGateway)
	f := startWithMail(t, dbtest.SQLite(t), hooksConfig(hook.URL), slackConfig(hook.URL))
	f.smtp.refusing.Store("customer@")
	c := f.refund("customer", "5000")
	f.settle()
	f.Decide("manager", c.ID, apptest.Reject("No."))
	f.delivered()
	require.Len(t, f.failed(), 4)

	_, err := f.Audit.Erase(t.Context(), apptest.Email("customer"))
	require.NoError(t, err)
	hook.take()
	f.smtp.refusing.Store("")
	f.runNow(`kind <> 'deadline'`)
	assert.Empty(t, f.delivered())
	assert.Empty(t, hook.all())
	assert.Empty(t, f.failed())
	assert.Empty(t, column[string](f.fixture, `SELECT email FROM notices UNION SELECT call_id FROM channel_news`))
}

func TestAReloadAddsAReceiver(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f, hook := start(t, db), newEndpoint(t, http.StatusOK)
		f.Reload(hooksConfig(hook.URL))
		c := f.refund("customer", "5000")
		apptest.Eventually(t, "the news is posted", func() bool { return len(hook.all()) > 0 })
		assert.Equal(t, c.ID, hook.all()[0].verified(t, hookSecret).Data.ID)
	})
}

func TestARestoreRepeatsNoDeliveryAndAnnouncesItsWarning(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		hook := newEndpoint(t, hang)
		f := start(t, db, hooksConfig(hook.URL))
		f.refund("customer", "5000")
		apptest.Eventually(t, "the news is being posted", func() bool { return len(hook.take()) > 0 })
		require.NoError(t, f.DB.Tx(t.Context(), func(tx *store.Tx) error { return tx.SetRestoreState(t.Context(), store.RestoreNeeded) }))
		require.NoError(t, f.Stop())
		hook.status.Store(http.StatusOK)

		f.Restart()
		f.settle()
		require.Len(t, hook.all(), 1)
		assert.Contains(t, hook.all()[0].verified(t, hookSecret).Data.Reason, approval.RestoreWarning)
	})
}

func TestANewReceiverHearsOfCallsThatAReplicaBehindTakes(t *testing.T) {
	t.Parallel()
	old, hook := start(t, dbtest.Postgres(t)), newEndpoint(t, http.StatusOK)
	old.Replica(hooksConfig(hook.URL))
	apptest.Eventually(t, "the old replica knows that it is behind", old.Engine.Replica.Behind)
	c := old.refund("customer", "5000")
	apptest.Eventually(t, "the news is posted", func() bool { return len(hook.all()) > 0 })
	assert.Equal(t, c.ID, hook.all()[0].verified(t, hookSecret).Data.ID)
}

func TestFinishedIsSentForFinalOutcomesOnly(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := start(t, dbtest.SQLite(t), apptest.Payments, hooksConfig(hook.URL))
	end := f.ServePayments()
	received := func() (news []string) {
		f.settle()
		for _, p := range hook.take() {
			assert.NotContains(t, string(p.Body), "staff only")
			e := p.verified(t, hookSecret)
			news = append(news, strings.TrimSpace(fmt.Sprintf("%s %s %s", e.Type, e.Data.Outcome, e.Data.CorrectedBy)))
		}
		return news
	}
	c := f.Answered(f.Propose("customer", "refund_charge", `{"charge":"jpy-1","amount":500}`).ID)
	assert.Empty(t, received())
	end(c.ID, "succeeded")
	assert.Equal(t, []string{"call.finished succeeded"}, received())
	_, err := f.Engine.Correct(t.Context(), f.Actor("manager"), c.ID, apptest.Found(approval.Failed, "Sent back."))
	require.NoError(t, err)
	assert.Equal(t, []string{"call.finished failed manager@example.com"}, received())
}
