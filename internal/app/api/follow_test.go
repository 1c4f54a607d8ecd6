package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"countersign/internal/app/api"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/httpdoor"
	"countersign/internal/sse"
)

// event is one of a conversation's, of any kind.
type event struct {
	Kind string `json:"-"`
	Raw  string `json:"-"`

	ID, Delta, Text string
	RunID           string `json:"run_id"`
	Done            bool
	Step            int
	Status          approval.RunStatus
	Decision        approval.Decision
	Outcome         approval.Outcome
	Pending         []struct{ ID string } `json:"pending_approvals"`
}

// String leaves out ids, so that a test can spell out a whole stream.
func (e event) String() string {
	switch {
	case e.Kind == "run":
		return "run " + string(e.Status)
	case e.Kind == "call":
		return "call " + string(e.Decision) + " " + string(e.Outcome)
	case e.Done:
		return "done " + e.Text
	case e.Delta != "":
		return "delta " + e.Delta
	}
	return "text " + e.Text
}

// following is an open event stream, whose events are held against openapi.yaml.
type following struct {
	t      *testing.T
	ctx    context.Context
	events chan sse.Event
	close  func()
	seen   []event
}

func follow(t *testing.T, c apptest.Client, conversationID string) *following {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), apptest.Patience)
	req := ok(http.NewRequestWithContext(ctx, http.MethodGet, c.URL+api.Prefix+"/conversations/"+conversationID+"/events", nil))(t)
	req.Header.Set("Authorization", "Bearer "+c.Token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	t.Cleanup(func() { cancel(); resp.Body.Close() })
	require.Equal(t, http.StatusOK, resp.StatusCode)
	require.Equal(t, httpdoor.EventStream, resp.Header.Get("Content-Type"))
	f := &following{t: t, ctx: ctx, events: make(chan sse.Event, 1000), close: cancel}
	go func() {
		defer close(f.events)
		for e, err := range sse.Read(resp.Body, 1<<26) {
			if err == nil && e.Type != "" {
				f.events <- e
			}
		}
	}()
	return f
}

func (f *following) next() (e event, open bool) {
	f.t.Helper()
	raw, open := <-f.events
	require.NoError(f.t, f.ctx.Err(), "after %v", f.seen)
	if !open {
		return e, false
	}
	schema := map[string]string{"text": "TextEvent", "call": "Call", "run": "Run"}[raw.Type]
	value := ok(jsonschema.UnmarshalJSON(bytes.NewReader(raw.Data)))(f.t)
	require.NoError(f.t, ok(openAPI())(f.t).schemas["#/components/schemas/"+schema].Validate(value))
	require.NoError(f.t, json.Unmarshal(raw.Data, &e))
	e.Kind, e.Raw = raw.Type, string(raw.Data)
	f.seen = append(f.seen, e)
	return e, true
}

// until returns the events up to the first that reads as last, with that one.
func (f *following) until(last string) (events []string) {
	f.t.Helper()
	for {
		e, open := f.next()
		require.True(f.t, open, "it ended before %q, after %v", last, f.seen)
		if events = append(events, e.String()); e.String() == last {
			return events
		}
	}
}

// rest returns the events up to the stream's end.
func (f *following) rest() (events []string) {
	f.t.Helper()
	for e, open := f.next(); open; e, open = f.next() {
		events = append(events, e.String())
	}
	return events
}

func (f *following) last() event { return f.seen[len(f.seen)-1] }

// all returns the data of every event so far.
func (f *following) all() string {
	var all bytes.Buffer
	for _, e := range f.seen {
		all.WriteString(e.Raw)
	}
	return all.String()
}
