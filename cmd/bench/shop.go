package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
)

const (
	question = "Any news?" // is answered without a tool
	answer   = "Your refund is on its way."
)

// shop is the model and the tools that every measured server talks to.
type shop struct {
	*httptest.Server
	thinking atomic.Int64  // how long the model takes
	asked    chan struct{} // signals that a slow model or tool has a request
	orders   atomic.Int64

	mu     sync.Mutex
	ledger map[string]int // refunds by order
}

func newShop() *shop {
	s := &shop{ledger: map[string]int{}, asked: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	mux.Handle("/v1/", llmtest.Handler(config.OpenAICompatible, s.model))
	mux.HandleFunc("POST /issue_refund", s.refund)
	mux.HandleFunc("POST /hang", func(http.ResponseWriter, *http.Request) { s.stall(3 * time.Second) })
	mux.Handle("/flooded/", llmtest.Handler(config.OpenAICompatible, floodedModel))
	mux.HandleFunc("POST /store", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	mux.HandleFunc("POST /report", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, prose(approval.MaxResult)) })
	s.Server = httptest.NewServer(mux)
	return s
}

func (s *shop) env() map[string]string {
	return map[string]string{"MODEL_URL": s.URL + "/v1", "TOOL_URL": s.URL}
}

// newOrder returns a message: an order that has not been refunded.
func (s *shop) newOrder() string { return fmt.Sprintf("N%09d", s.orders.Add(1)) }

func refundOf(order string) string { return fmt.Sprintf(`{"order":%q,"amount":5000}`, order) }

func (s *shop) model(r llmtest.Request) llmtest.Step {
	if d := time.Duration(s.thinking.Load()); d > 0 {
		s.stall(d)
	}
	if r.Last().Role == "user" && r.Last().Text != question {
		return llmtest.Step{Calls: []llmtest.Call{{Name: "issue_refund", Arguments: refundOf(r.Last().Text)}}}
	}
	return llmtest.Step{Text: answer}
}

func (s *shop) stall(d time.Duration) {
	select {
	case s.asked <- struct{}{}:
	default:
	}
	time.Sleep(d)
}

func (s *shop) refund(w http.ResponseWriter, r *http.Request) {
	var args struct{ Order string }
	if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.ledger[args.Order]++
	s.mu.Unlock()
	fmt.Fprint(w, `{"refunded":true}`)
}

// refunded checks how often an order has been refunded.
func (s *shop) refunded(order string, want int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := s.ledger[order]; got != want {
		return fmt.Errorf("order %s was refunded %d times, not %d", order, got, want)
	}
	return nil
}

// closeLedger checks that the ledger has one refund for each cycle, and empties it.
func (s *shop) closeLedger(cycles int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	refunds := 0
	for _, n := range s.ledger {
		refunds += n
	}
	clear(s.ledger)
	if refunds != cycles {
		return fmt.Errorf("the ledger has %d refunds for %d cycles", refunds, cycles)
	}
	return nil
}
