package notify_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

// moodyReceiver takes webhooks, unless it has trouble.
type moodyReceiver struct {
	URL      string
	requests atomic.Int64
	trouble  atomic.Pointer[refusal]
}

func newMoodyReceiver(t *testing.T, trouble refusal) *moodyReceiver {
	r := &moodyReceiver{}
	r.trouble.Store(&trouble)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r.requests.Add(1)
		if trouble := r.trouble.Load(); trouble != nil {
			w.Header().Set("Retry-After", trouble.retryAfter)
			http.Error(w, trouble.text, trouble.status)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL + secretPath
	return r
}

// pauses returns how long each failed webhook waits for its next attempt.
func (f fixture) pauses() (pauses []time.Duration) {
	for _, at := range column[time.Time](f, `SELECT scheduled_at FROM river_job WHERE kind = 'webhook' AND errors IS NOT NULL`) {
		pauses = append(pauses, time.Until(at))
	}
	return pauses
}

func TestRetryAfterSetsThePause(t *testing.T) {
	t.Parallel()
	inTenMinutes := time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat)
	for name, c := range map[string]struct {
		refusal
		least, most time.Duration
	}{
		"seconds":        {refusal{429, "", "600"}, 9 * time.Minute, 12 * time.Minute},
		"a date":         {refusal{503, "", inTenMinutes}, 5 * time.Minute, 12 * time.Minute},
		"too long":       {refusal{429, "", "99999999999999999999"}, 59 * time.Minute, 72 * time.Minute},
		"nonsense":       {refusal{429, "", "-5 soon"}, 0, 36 * time.Second},
		"another status": {refusal{500, "", "600"}, 0, 36 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, dbtest.SQLite(t), hooksConfig(newMoodyReceiver(t, c.refusal).URL))
			f.refunds(1)
			f.settle()
			require.Len(t, f.failed(), 1)
			assert.Greater(t, f.pauses()[0], c.least)
			assert.Less(t, f.pauses()[0], c.most)
		})
	}
}

func TestRetryAfterHoldsAWebhookOnEveryReplica(t *testing.T) {
	t.Parallel()
	busy, good := newMoodyReceiver(t, refusal{http.StatusTooManyRequests, "slow down", "1800"}), newEndpoint(t, http.StatusOK)
	f := start(t, dbtest.Postgres(t), hooksConfig(busy.URL, good.URL))
	f.refunds(1)
	f.settle()
	other := f.Replica()
	require.NoError(t, f.Stop())
	f.Stack = other
	f.refunds(10)
	f.settle()
	assert.EqualValues(t, 1, busy.requests.Load())
	assert.Len(t, good.all(), 11)
	require.Len(t, f.failed(), 11)
	assert.Contains(t, f.failed()[0].Error, "which asked for a pause until")
	pauses := f.pauses()
	assert.Greater(t, slices.Min(pauses), 28*time.Minute)
	assert.Greater(t, slices.Max(pauses)-slices.Min(pauses), 30*time.Second, "they do not all come back at once")

	busy.trouble.Store(nil)
	f.Advance(30 * time.Minute)
	f.runNow(`kind = 'webhook'`)
	f.settle()
	assert.EqualValues(t, 12, busy.requests.Load())
	assert.Empty(t, f.failed())
}

func TestAWebhookThatAlwaysAsksForAPauseIsGivenUp(t *testing.T) {
	t.Parallel()
	f := start(t, dbtest.SQLite(t), hooksConfig(newMoodyReceiver(t, refusal{http.StatusServiceUnavailable, "", "3600"}).URL))
	f.refunds(2)
	apptest.Eventually(t, "both are given up", func() bool {
		f.runNow(`kind = 'webhook'`)
		failed := f.failed()
		return len(failed) == 2 && failed[0].GivenUp && failed[1].GivenUp
	})
}

func TestShortPausesOnlySetThePace(t *testing.T) {
	t.Parallel()
	hook, channel := newMoodyReceiver(t, refusal{429, "slow down", "1"}), newMoodyReceiver(t, refusal{429, "rate_limited", "1"})
	f := start(t, dbtest.SQLite(t), hooksConfig(hook.URL), slackConfig(channel.URL))
	f.refunds(3)
	apptest.Eventually(t, "both are asked again and again", func() bool { return hook.requests.Load() > 3 && channel.requests.Load() > 2 })
	assert.Empty(t, f.jobs(`errors IS NOT NULL`))

	f.Advance(5 * time.Minute)
	apptest.Eventually(t, "a pause that never ends is listed", func() bool {
		f.runNow(`kind IN ('webhook', 'slack_post') AND state <> 'retryable'`)
		f.Advance(time.Second)
		return len(f.failed()) == 4
	})
}

func TestGoneEndsADeliveryButNotItsWebhook(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		hook := newMoodyReceiver(t, refusal{status: http.StatusGone, text: "unsubscribed"})
		f := start(t, db, hooksConfig(hook.URL))
		f.refunds(1)
		f.settle()
		require.Len(t, f.failed(), 1)
		assert.True(t, f.failed()[0].GivenUp)
		assert.Regexp(t, `^sending to 127.0.0.1:\d+: it answered 410 Gone: unsubscribed$`, f.failed()[0].Error)
		assert.Contains(t, f.logged(), `error="`+f.failed()[0].Error)
		assert.EqualValues(t, 1, hook.requests.Load())

		hook.trouble.Store(nil)
		f.refunds(1)
		require.NoError(t, f.Accounts.RetryJob(t.Context(), f.Actor("admin"), f.failed()[0].ID))
		f.settle()
		assert.EqualValues(t, 3, hook.requests.Load())
		assert.Empty(t, f.failed())
	})
}

func TestAnAnswerIsKeptAsOneLineWithoutSecrets(t *testing.T) {
	t.Parallel()
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintln(w, "hook_is_closed\r\n\x00\xff", strings.ReplaceAll(r.URL.Path, "/", `\/`), url.QueryEscape(r.URL.Path), r.URL.Query().Get("key"),
			user, password, r.Header.Get("Authorization"), hookSecret, strings.ToUpper(strings.ReplaceAll(r.URL.Path, "/", "%2f")), strings.Repeat("and so on ", 100))
	}))
	defer echoing.Close()
	address := strings.Replace(echoing.URL, "//", "//alice:hunter%402@", 1) + "/hook/Ab3dE9x/very-secret-token?key=k%C3%A9y9"
	f := start(t, dbtest.SQLite(t), hooksConfig(address))
	f.refunds(1)
	f.settle()
	said := f.failed()[0].Error
	assert.Regexp(t, `^sending to 127.0.0.1:\d+: it answered 403 Forbidden: hook_is_closed \[U\+0000\].* and so on .*…$`, said)
	assert.Less(t, len(said), 300)
	assert.NotRegexp(t, "(?i)Ab3dE9x|very-secret|kéy9|alice|hunter|YWxpY2U|"+hookSecret[6:16], said+f.logged())
}
