// Package llmtest has scripted model servers for the four wire formats. They
// are strict: what a real provider refuses, they answer with 400.
package llmtest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"countersign/internal/config"
)

// The usage that every response reports.
const (
	InputTokens  = 10
	OutputTokens = 5
)

// Kinds returns the wire formats.
func Kinds() []config.ProviderKind {
	return []config.ProviderKind{config.OpenAICompatible, config.OpenAI, config.Anthropic, config.Gemini}
}

// Step is one scripted response.
type Step struct {
	Text      string
	Calls     []Call
	Reasoning string // signed where the format signs; a native replay shows it in Message.Reasoning

	Status     int    // answers with this HTTP error instead
	Error      string // the error's message; without Status, it is an error event that ends the stream
	RetryAfter string // the header that goes with Status

	CutOff    bool            // the stream ends inside the last call's arguments, or after the text
	Truncated bool            // stops at the token limit
	Refusal   bool            // stops as a refusal
	Wait      <-chan struct{} // holds the stream after the first word of Text, until closed
	Raw       string          // the body to send, verbatim, in place of all the above but Status
}

// Call is a tool call. Without an ID it gets a new one, unless NoID is set.
// Empty Arguments are {}.
type Call struct {
	ID, Name, Arguments string
	NoID                bool
}

// Request is a request as the model saw it, the same in every format.
type Request struct {
	Model        string
	Instructions string
	Tools        []string
	Choice       string // "" if not sent, auto, none, required, or a tool's name
	Messages     []Message
	URL          string // its path and query
	Body         []byte
	Header       http.Header

	streamed bool
	usage    bool   // whether Chat Completions was asked for it
	setup    string // what a signature is bound to
}

// Last returns the last message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Results returns the text of each "tool" message.
func (r Request) Results() []string {
	var results []string
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results = append(results, m.Text)
		}
	}
	return results
}

// Message is a user's text, a step, or the result of one call.
type Message struct {
	Role      string // user, assistant or tool
	Text      string
	Reasoning string
	Calls     []Call
	CallID    string // of a result
	Failed    bool   // of a result, in the formats that can say so: Anthropic's and Gemini's
}

// Server is a scripted model on loopback.
type Server struct {
	url string

	mu       sync.Mutex
	queue    []Step
	respond  func(Request) Step
	requests []Request
	refusals []string
}

// New starts a server that lasts as long as the test. The test fails if the
// server refused a request, unless it asked for Refusals.
func New(t testing.TB, kind config.ProviderKind) *Server {
	s := &Server{respond: func(Request) Step { return Step{Text: "Done."} }}
	h := newHandler(kind, s.next)
	h.onRefusal = s.refuse
	server := httptest.NewServer(h)
	s.url = server.URL + h.format.base
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		for _, refusal := range s.Refusals() {
			t.Errorf("the %s server refused a request: %s", kind, refusal)
		}
	})
	return s
}

// URL is the base_url to configure.
func (s *Server) URL() string { return s.url }

// Script queues responses.
func (s *Server) Script(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, steps...)
}

// Respond sets what answers when the queue is empty. It may be called concurrently.
func (s *Server) Respond(respond func(Request) Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.respond = respond
}

// Requests returns the requests that passed the strict checks, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns why requests were refused since it was last called. Those
// no longer fail the test.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusals := s.refusals
	s.refusals = nil
	return refusals
}

func (s *Server) refuse(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = append(s.refusals, why.Error())
}

func (s *Server) next(req Request) Step {
	s.mu.Lock()
	s.requests = append(s.requests, req)
	respond := s.respond
	if len(s.queue) > 0 {
		step := s.queue[0]
		s.queue, respond = s.queue[1:], func(Request) Step { return step }
	}
	s.mu.Unlock()
	return respond(req)
}
