package api

import (
	"io"
	"time"

	"countersign/internal/approval"
	"countersign/internal/inbox"
)

// These answers can be hundreds of megabytes, so they are written as they are read.
type (
	streamedCalls        inbox.StreamedCalls
	streamedRun          inbox.StreamedRun
	streamedConversation inbox.StreamedConversation
)

func (p streamedCalls) WriteJSON(w io.Writer) error {
	return approval.WriteObject(w, approval.List("calls", p.Calls, approval.WriteCall), approval.Members(struct {
		Next *string `json:"next"`
	}{approval.OrNull(p.Next)}))
}

func (r streamedRun) WriteJSON(w io.Writer) error {
	return r.Head.WriteWithCalls(w, r.Pending, r.Calls)
}

// readAhead reads the first calls, so that a fault shows before the answer begins. Only a large run has more to read later.
func (r streamedRun) readAhead() error {
	for _, err := range r.Calls {
		return err
	}
	return nil
}

func (c streamedConversation) WriteJSON(w io.Writer) error {
	head := struct {
		ID    string `json:"id"`
		Agent string `json:"agent"`
	}{c.ID, c.Agent}
	return approval.WriteObject(w, approval.Members(head),
		approval.List("runs", c.Runs, func(run inbox.StreamedRun, w io.Writer) error { return streamedRun(run).WriteJSON(w) }),
		approval.List("messages", c.Messages, writeMessage))
}

func writeMessage(m approval.Message, w io.Writer) error {
	return approval.WriteObject(w, approval.Members(struct {
		Role  approval.Speaker `json:"role"`
		Text  string           `json:"text"`
		RunID string           `json:"run_id"`
		At    time.Time        `json:"at"`
	}{m.Speaker, m.Text, m.RunID, m.CreatedAt}))
}
