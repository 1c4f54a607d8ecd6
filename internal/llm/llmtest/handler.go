package llmtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// object is JSON to be written.
type object = map[string]any

// format is one wire format.
type format struct {
	base, path string // how a base URL and a request's path end
	parse      func(path string, body []byte) (Request, error)
	answer     func(out *output, req Request, step Step)
	problem    func(status int, message string) object
}

type handler struct {
	format    format
	respond   func(Request) Step
	onRefusal func(error)
	calls     atomic.Int64
}

// Handler is a strict server for use outside a test, under any base URL.
// respond is called concurrently. Chat Completions also answers unstreamed.
func Handler(kind config.ProviderKind, respond func(Request) Step) http.Handler {
	return newHandler(kind, respond)
}

func newHandler(kind config.ProviderKind, respond func(Request) Step) *handler {
	h := &handler{respond: respond, onRefusal: func(error) {}}
	switch kind {
	case config.OpenAICompatible:
		h.format = chatFormat()
	case config.OpenAI:
		h.format = responsesFormat()
	case config.Anthropic:
		h.format = messagesFormat()
	case config.Gemini:
		h.format = geminiFormat()
	default:
		panic("llmtest: unknown provider kind " + kind)
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has gone
	}
	out := &output{w: w, ctx: r.Context()}
	req, err := h.read(r, body)
	if err != nil {
		h.onRefusal(err)
		out.whole(http.StatusBadRequest, h.format.problem(http.StatusBadRequest, err.Error()))
		return
	}
	step := h.respond(req)
	if step.RetryAfter != "" {
		w.Header().Set("Retry-After", step.RetryAfter)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	switch {
	case step.Raw != "":
		w.WriteHeader(cmp.Or(step.Status, http.StatusOK))
		fmt.Fprint(w, step.Raw)
	case step.Status != 0:
		out.whole(step.Status, h.format.problem(step.Status, cmp.Or(step.Error, http.StatusText(step.Status))))
	default:
		step.Calls = h.complete(step.Calls)
		h.format.answer(out, req, step)
	}
}

func (h *handler) read(r *http.Request, body []byte) (Request, error) {
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, h.format.path) {
		return Request{}, fmt.Errorf("no such endpoint: %s %s", r.Method, r.URL.Path)
	}
	req, err := h.format.parse(r.URL.Path, body)
	if err != nil {
		return Request{}, err
	}
	req.URL, req.Body, req.Header = r.URL.RequestURI(), body, r.Header
	return req, check(req)
}

func (h *handler) complete(calls []Call) []Call {
	calls = slices.Clone(calls)
	for i, c := range calls {
		calls[i].Arguments = cmp.Or(c.Arguments, "{}")
		if c.ID == "" && !c.NoID {
			calls[i].ID = fmt.Sprint("tc_", h.calls.Add(1))
		}
	}
	return calls
}

// output writes a response.
type output struct {
	w   http.ResponseWriter
	ctx context.Context
}

func (o *output) whole(status int, body object) {
	o.w.Header().Set("Content-Type", "application/json")
	o.w.WriteHeader(status)
	fmt.Fprint(o.w, encode(body))
}

// data writes an event without a name.
func (o *output) data(event object) { fmt.Fprintf(o.w, "data: %s\n\n", encode(event)) }

// event writes an event that is named after its type.
func (o *output) event(kind string, event object) {
	event["type"] = kind
	fmt.Fprintf(o.w, "event: %s\n", kind)
	o.data(event)
}

// text sends the step's text in two pieces, and waits between them if told to.
func (o *output) text(step Step, send func(piece string)) {
	first, rest := step.Text, ""
	if i := strings.IndexByte(first, ' '); i > 0 {
		first, rest = first[:i], first[i:]
	}
	if first != "" {
		send(first)
	}
	if step.Wait != nil {
		_ = http.NewResponseController(o.w).Flush() // fails only if the client has gone
		o.wait(step)
	}
	if rest != "" {
		send(rest)
	}
}

func (o *output) wait(step Step) {
	if step.Wait != nil {
		select {
		case <-step.Wait:
		case <-o.ctx.Done():
		}
	}
}

// arguments sends those of the i-th call in two pieces, and reports whether the stream lives on.
func arguments(step Step, i int, send func(piece string)) bool {
	all := step.Calls[i].Arguments
	half := approval.Prefix(all, len(all)/2)
	send(half)
	if step.CutOff && i == len(step.Calls)-1 {
		return false
	}
	send(all[len(half):])
	return true
}

// stopReason picks among a format's words for how a step ends.
func stopReason(step Step, answered, called, truncated, refused string) string {
	switch {
	case step.Truncated:
		return truncated
	case step.Refusal:
		return refused
	case len(step.Calls) > 0:
		return called
	}
	return answered
}

func encode(v any) string {
	text, err := approval.Marshal(v)
	if err != nil {
		panic(fmt.Sprint("llmtest: the script is not JSON: ", err))
	}
	return string(text)
}
