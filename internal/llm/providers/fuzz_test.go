package providers_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
	"countersign/internal/llm/providers"
)

// FuzzStreams answers each adapter with arbitrary bytes. They must give a named
// failure, or a reply that can be stored and sent back.
func FuzzStreams(f *testing.F) {
	var answer atomic.Pointer[http.HandlerFunc]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*answer.Load())(w, r) }))
	f.Cleanup(server.Close)
	request := func() llm.Request {
		return llm.Request{Model: "m1", Messages: []llm.Message{{Text: "Refund me."}}, Tools: []llm.Tool{{Name: "refund", Parameters: json.RawMessage(refundSchema)}}}
	}

	var models []llm.Model
	for i, kind := range llmtest.Kinds() {
		model, err := providers.New(config.Provider{Kind: kind, BaseURL: server.URL})
		require.NoError(f, err)
		models = append(models, model)
		for _, step := range seedSteps() {
			answer.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				seed := httptest.NewRecorder()
				llmtest.Handler(kind, func(llmtest.Request) llmtest.Step { return step }).ServeHTTP(seed, r)
				for _, stream := range disordered(seed.Body.Bytes()) {
					f.Add(uint8(i), stream)
				}
				w.WriteHeader(http.StatusTeapot)
			})))
			_, err := model.Generate(f.Context(), request(), func(string) {})
			require.ErrorContains(f, err, "HTTP 418")
		}
	}

	f.Fuzz(func(t *testing.T, kind uint8, stream []byte) {
		var malformed atomic.Bool
		answer.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			malformed.Store(err != nil || !json.Valid(body))
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.Copy(w, bytes.NewReader(stream)) // the adapter may hang up early
		})))
		model, req := models[int(kind)%len(models)], request()
		reply, err := model.Generate(t.Context(), req, func(string) {})
		if err != nil {
			require.NotEmpty(t, asFailure(t, err).Cause)
			require.Zero(t, reply)
			return
		}
		require.True(t, json.Valid(reply.Native), "%s", reply.Native)
		for _, call := range reply.Calls {
			require.NotEmpty(t, call.Arguments)
		}

		req.Messages = append(req.Messages, answered(reply), llm.Message{Text: "Again."})
		again, _, err := llm.Ask(t.Context(), model, req, nil)
		require.NoError(t, err)
		require.False(t, malformed.Load(), "the replay is not JSON")
		require.Equal(t, reply.Calls, again.Calls)
	})
}

// disordered returns a stream as it is, and with each event left out or sent twice,
// which changing bytes at random would seldom achieve.
func disordered(stream []byte) [][]byte {
	events := bytes.SplitAfter(bytes.ReplaceAll(stream, []byte("\r"), nil), []byte("\n\n"))
	streams := [][]byte{stream}
	for i := range len(events) - 1 {
		streams = append(streams, slices.Concat(slices.Concat(events[:i], events[i+1:])...), slices.Concat(slices.Concat(events[:i+1], events[i:])...))
	}
	return streams
}

func seedSteps() []llmtest.Step {
	calls := []llmtest.Call{{Name: "refund", Arguments: `{"amount":500.10}`}, {Name: "refund", NoID: true}}
	return []llmtest.Step{
		{Text: "Hello there."},
		{Reasoning: "Two of them.", Text: "Refunding now.", Calls: calls},
		{Calls: calls, CutOff: true},
		{Calls: calls, Truncated: true},
		{Text: "No.", Refusal: true},
		{Text: "One moment", Error: "Overloaded."},
	}
}
