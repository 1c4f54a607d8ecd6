package providers_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
	"countersign/internal/llm/providers"
)

const (
	key          = "sk-very-secret"
	noArguments  = `{"type":"object","properties":{}}`
	refundSchema = `{"type":"object","properties":{"order":{"type":"string"},"amount":{"type":"number","maximum":9007199254740993}}}`
)

// fixture is a conversation with one provider's adapter, behind its strict server.
type fixture struct {
	*llmtest.Server
	t        *testing.T
	provider config.Provider
	req      llm.Request
	drafts   []string
	usage    llm.Usage // of the latest ask
}

func newFixture(t *testing.T, kind config.ProviderKind) *fixture {
	s := llmtest.New(t, kind)
	return &fixture{Server: s, t: t, provider: config.Provider{Kind: kind, BaseURL: s.URL(), APIKey: key}, req: llm.Request{
		Model: "m1", Instructions: "You help.", Messages: []llm.Message{{Text: "Refund me."}},
		Tools: []llm.Tool{{Name: "refund", Description: "Refund an order.", Parameters: json.RawMessage(refundSchema)}, {Name: "lookup", Parameters: json.RawMessage(noArguments)}},
	}}
}

func forEachKind(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	for _, kind := range llmtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, kind))
		})
	}
}

// model is new each time, as after a restart.
func (f *fixture) model() llm.Model {
	model, err := providers.New(f.provider)
	require.NoError(f.t, err)
	return model
}

func (f *fixture) ask() (reply llm.Reply, err error) {
	reply, f.usage, err = llm.Ask(f.t.Context(), f.model(), f.req, func(draft string) { f.drafts = append(f.drafts, draft) })
	return reply, err
}

// step asks, and adds the reply to the history with a result for each call.
func (f *fixture) step(script ...llmtest.Step) llm.Reply {
	f.t.Helper()
	f.Script(script...)
	reply, err := f.ask()
	require.NoError(f.t, err)
	f.req.Messages = append(f.req.Messages, answered(reply))
	return reply
}

// failure makes a single attempt, which must fail.
func (f *fixture) failure(step llmtest.Step) *llm.Error {
	f.t.Helper()
	f.Script(step)
	reply, err := f.model().Generate(f.t.Context(), f.req, func(string) {})
	require.Zero(f.t, reply)
	return asFailure(f.t, err)
}

func (f *fixture) say(text string) { f.req.Messages = append(f.req.Messages, llm.Message{Text: text}) }

func (f *fixture) last() llmtest.Request {
	requests := f.Requests()
	return requests[len(requests)-1]
}

// field returns a top-level field of the last request, or "" if it was not sent.
func (f *fixture) field(name string) string {
	var body map[string]json.RawMessage
	require.NoError(f.t, json.Unmarshal(f.last().Body, &body))
	return string(body[name])
}

func answered(reply llm.Reply) llm.Message {
	m := llm.Message{Assistant: true, Text: reply.Text, Native: reply.Native}
	for i, c := range reply.Calls {
		m.Calls = append(m.Calls, llm.Call{ModelCall: c, Result: approval.ModelResult{Text: fmt.Sprint("result ", i)}})
	}
	return m
}

func asFailure(t *testing.T, err error) *llm.Error {
	t.Helper()
	var failure *llm.Error
	require.ErrorAs(t, err, &failure)
	require.NotEmpty(t, failure.Message)
	return failure
}

func refund(arguments string) llmtest.Step {
	return llmtest.Step{Calls: []llmtest.Call{{Name: "refund", Arguments: arguments}}}
}

// written returns each call as name(arguments).
func written(reply llm.Reply) []string {
	var calls []string
	for _, c := range reply.Calls {
		calls = append(calls, c.Name+"("+c.Arguments+")")
	}
	return calls
}

func options(t *testing.T, object string) map[string]json.RawMessage {
	var options map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(object), &options))
	return options
}

// events is a stream of the given data lines.
func events(data ...string) llmtest.Step {
	return llmtest.Step{Raw: "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

// capture returns the body that a request is sent as.
func capture(t *testing.T, kind config.ProviderKind, req llm.Request) []byte {
	bodies := make(chan []byte, 1)
	f := newFixture(t, kind)
	f.req = req
	f.serve(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		w.WriteHeader(http.StatusTeapot)
	})
	require.ErrorContains(t, f.failure(llmtest.Step{}), "HTTP 418")
	return <-bodies
}
