// Package script is the demo's stand-in for a language model: a Chat
// Completions server that recognises a few requests by their words. Like a
// model, it knows of a conversation only what each request tells it.
package script

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Model serves POST /chat/completions, always as a stream.
type Model struct {
	Pace    time.Duration            // between words
	IsOrder func(number string) bool // tells an order number from an amount, where the words do not
}

type message struct {
	Role       string     `json:"role,omitempty"`
	Content    string     `json:"content,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type choice struct {
	Delta        message `json:"delta"`
	FinishReason string  `json:"finish_reason,omitempty"`
}

func (m Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Messages   []message       `json:"messages"`
		ToolChoice json.RawMessage `json:"tool_choice"`
	}
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		http.Error(w, "not a Chat Completions request", http.StatusBadRequest)
		return
	}
	answer := m.follow(req.Messages).reply()
	if len(answer.calls) > 0 && string(req.ToolChoice) == `"none"` {
		answer = say("I may not use my tools for this message, so I have done nothing.")
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if err := m.stream(r.Context(), w, answer); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (m Model) stream(ctx context.Context, w http.ResponseWriter, answer reply) error {
	for word := range strings.SplitAfterSeq(answer.text, " ") {
		if err := send(w, choice{Delta: message{Role: "assistant", Content: word}}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(m.Pace):
		}
	}
	last := choice{FinishReason: "stop"}
	for i, c := range answer.calls {
		arguments, err := json.Marshal(c.Action)
		if err != nil {
			return err
		}
		made := toolCall{Index: i, ID: fmt.Sprint("call_", i), Type: "function"}
		made.Function.Name, made.Function.Arguments = string(c.tool), string(arguments)
		last.Delta.ToolCalls, last.FinishReason = append(last.Delta.ToolCalls, made), "tool_calls"
	}
	if err := send(w, last); err != nil {
		return err
	}
	_, err := fmt.Fprint(w, "data: [DONE]\n\n")
	return err
}

func send(w http.ResponseWriter, c choice) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "data: {\"object\":\"chat.completion.chunk\",\"choices\":[%s]}\n\n", data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
