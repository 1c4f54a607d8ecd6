package providers_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

// serve points the fixture at a server that is no model.
func (f *fixture) serve(h http.HandlerFunc) {
	server := httptest.NewServer(h)
	f.t.Cleanup(server.Close)
	f.provider.BaseURL = server.URL
}

func TestEachFailureNamesItsCause(t *testing.T) {
	calls := refund(`{"amount":5000}`).Calls
	cases := []struct {
		step llmtest.Step
		want llm.Cause
	}{
		{llmtest.Step{Status: 401}, llm.WrongKey},
		{llmtest.Step{Status: 402}, llm.NoQuota},
		{llmtest.Step{Status: 403}, llm.Forbidden},
		{llmtest.Step{Status: 404}, llm.NotFound},
		{llmtest.Step{Status: 408}, llm.Unavailable},
		{llmtest.Step{Status: 429}, llm.RateLimited},
		{llmtest.Step{Status: 529}, llm.Overloaded},
		{llmtest.Step{Status: 503}, llm.Unavailable},
		{llmtest.Step{Status: 502, Raw: "<html>Bad gateway</html>"}, llm.Unavailable},
		{llmtest.Step{Status: 400}, llm.BadRequest},
		{llmtest.Step{Status: 400, Error: "prompt is too long: 210000 tokens"}, llm.ContextTooLong},
		{llmtest.Step{Raw: "{\n  \"error\": {\n    \"code\": 429,\n    \"message\": \"Later.\"\n  }\n}\n"}, llm.RateLimited},
		{llmtest.Step{Raw: `error: {"code":400,"message":"the request exceeds the available context size"}`}, llm.ContextTooLong},
		{llmtest.Step{Calls: calls, Truncated: true}, llm.Truncated},
		{llmtest.Step{Calls: calls, Refusal: true}, llm.Refused},
		{llmtest.Step{Calls: calls, CutOff: true}, llm.CutOff},
		{llmtest.Step{Text: "Half an", CutOff: true}, llm.CutOff},
		{llmtest.Step{Calls: calls, Error: "Overloaded"}, llm.Overloaded},
	}
	forEachKind(t, func(t *testing.T, f *fixture) {
		for i, c := range cases {
			failure := f.failure(c.step)
			assert.Equal(t, c.want, failure.Cause, "%+v: %v", c.step, failure)
			assert.NotContains(t, failure.Error(), "amou", "arguments stay out of the log")
			assert.Len(t, f.Requests(), i+1, "an SDK must not retry on its own")
		}
	})
}

func TestACutOffResponseStartsOver(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		reply := f.step(llmtest.Step{Text: "Paying", Calls: refund(`{"amount":5000}`).Calls, CutOff: true}, llmtest.Step{Text: "Sorry."})
		assert.Equal(t, "Sorry.", reply.Text)
		assert.Empty(t, reply.Calls)
		assert.Equal(t, []string{"Paying", "", "Sorry."}, f.drafts)
	})
}

func TestRetryAfterIsPassedOn(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, 7*time.Second, f.failure(llmtest.Step{Status: 429, RetryAfter: "7"}).RetryAfter)
		date := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
		assert.InDelta(t, 60, f.failure(llmtest.Step{Status: 503, RetryAfter: date}).RetryAfter.Minutes(), 5)
	})
}

func TestTheTimeoutBoundsAWholeResponse(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.provider.Timeout = 200 * time.Millisecond
		assert.Equal(t, llm.TimedOut, f.failure(llmtest.Step{Text: "One moment.", Wait: make(chan struct{})}).Cause)
	})
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.provider.Headers = map[string]string{"X-Gateway": "Bearer gateway-token"}
		failure := f.failure(llmtest.Step{Status: 401, Error: "Incorrect key " + key + " for gateway-token"})
		assert.Contains(t, failure.Error(), "Incorrect key [redacted] for [redacted]")
		assert.NotContains(t, failure.Message, "Incorrect")
	})
}

func TestBrokenConnections(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		assert.Equal(t, llm.Unreachable, f.failure(llmtest.Step{}).Cause)

		f.serve(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`data: {"cho`))
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})
		assert.Equal(t, llm.CutOff, f.failure(llmtest.Step{}).Cause)
	})
}

func TestAWebPageIsNotTakenForAModel(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Welcome</html>")) })
		assert.Equal(t, llm.Unreadable, f.failure(llmtest.Step{}).Cause)
	})
}

func TestARedirectDoesNotTakeTheKeyElsewhere(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		var asked atomic.Int32
		f.serve(func(w http.ResponseWriter, r *http.Request) {
			asked.Add(1)
			http.Redirect(w, r, f.URL()+r.URL.Path, http.StatusTemporaryRedirect)
		})
		assert.ErrorContains(t, f.failure(llmtest.Step{}), "HTTP 307")
		require.EqualValues(t, 1, asked.Load())
		assert.Empty(t, f.Requests())
	})
}

func TestAnEndlessResponseIsStopped(t *testing.T) {
	t.Parallel()
	comment := []byte(": " + strings.Repeat("x", 1<<20) + "\n\n")
	f := newFixture(t, llmtest.Kinds()[0])
	f.serve(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(comment)
		}
	})
	assert.Equal(t, llm.TooLarge, f.failure(llmtest.Step{}).Cause)
}
