package apptest

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/llm/llmtest"
)

// RefundOf returns the arguments of a refund on order A1.
func RefundOf(amount string) string { return fmt.Sprintf(`{"order":"A1","amount":%s}`, amount) }

// Refund is a model's call of issue_refund with RefundOf.
func Refund(amount string) llmtest.Call {
	return llmtest.Call{Name: "issue_refund", Arguments: RefundOf(amount)}
}

// Approve approves revision 1.
func Approve() engine.NewReview { return engine.NewReview{Action: approval.Approve} }

// Reject rejects revision 1.
func Reject(reason string) engine.NewReview {
	return engine.NewReview{Action: approval.Reject, Reason: reason}
}

// Edit edits revision 1.
func Edit(arguments string) engine.NewReview {
	return engine.NewReview{Action: approval.Edit, Arguments: json.RawMessage(arguments)}
}

// Found settles or corrects an outcome.
func Found(outcome approval.Outcome, reason string) engine.NewFinding {
	return engine.NewFinding{Outcome: outcome, Reason: reason}
}

// Ask has the customer start a conversation in which the model makes the
// calls, and returns the run once it pauses or ends.
func (s *Stack) Ask(calls ...llmtest.Call) approval.Run {
	s.T.Helper()
	s.Model.Script(llmtest.Step{Calls: calls})
	return s.Say("customer", "", "Please help.")
}

// Say sends a message to the agent support, and returns the run once it pauses or ends.
func (s *Stack) Say(name, conversationID, text string) approval.Run {
	s.T.Helper()
	return s.Await(s.Send(name, conversationID, text).ID)
}

// Send is Say without the wait.
func (s *Stack) Send(name, conversationID, text string) approval.Run {
	s.T.Helper()
	run, err := s.Conversations.Send(s.T.Context(), s.Actor(name), conversation.Message{Agent: "support", ConversationID: conversationID, Text: text})
	require.NoError(s.T, err)
	return run
}

// Propose makes a call from outside, as the agent billing.
func (s *Stack) Propose(name, tool, arguments string) approval.Call {
	s.T.Helper()
	c, _, err := s.Engine.Propose(s.T.Context(), s.Actor(name), engine.Proposal{Agent: "billing", Tool: tool, Arguments: arguments})
	require.NoError(s.T, err)
	return c
}

// Decide makes a decision that must be accepted.
func (s *Stack) Decide(name, callID string, d engine.NewReview) approval.Call {
	s.T.Helper()
	c, err := s.Engine.Decide(s.T.Context(), s.Actor(name), callID, d)
	require.NoError(s.T, err)
	return c
}

// Await returns a run, as an auditor sees it, once it is no longer at work.
func (s *Stack) Await(runID string) approval.Run {
	s.T.Helper()
	run, err := s.Inbox.WaitRun(s.T.Context(), s.Actor("auditor"), runID, Patience)
	require.NoError(s.T, err)
	require.False(s.T, run.Status.AtWork(), "the run is still %s", run.Status)
	return run
}

// Continuation waits for a paused run to be continued, and then for its continuation.
func (s *Stack) Continuation(runID string) approval.Run {
	s.T.Helper()
	var next string
	Eventually(s.T, "the run is continued", func() bool {
		next = s.Await(runID).ContinuedBy
		return next != ""
	})
	return s.Await(next)
}

// Transcript returns all that the user may see of a conversation: its runs with their calls, and what was said.
func (s *Stack) Transcript(name, conversationID string) (runs []approval.Run, said []approval.Message) {
	s.T.Helper()
	c, err := s.Inbox.StreamConversation(s.T.Context(), s.Actor(name), conversationID)
	require.NoError(s.T, err)
	for _, run := range collect(s, c.Runs) {
		run.Head.Calls = collect(s, run.Calls)
		runs = append(runs, run.Head)
	}
	return runs, collect(s, c.Messages)
}

func collect[T any](s *Stack, stream inbox.Stream[T]) (all []T) {
	for v, err := range stream {
		require.NoError(s.T, err)
		all = append(all, v)
	}
	return all
}

// Call returns a call as it is stored.
func (s *Stack) Call(id string) approval.Call {
	s.T.Helper()
	c, err := s.DB.Call(s.T.Context(), id)
	require.NoError(s.T, err)
	return c
}

// Calls returns a page of the calls that the user may see, read as the API reads it.
func (s *Stack) Calls(name string, f approval.CallFilter) (approval.CallPage, error) {
	s.T.Helper()
	streamed, err := s.Inbox.StreamCalls(s.T.Context(), s.Actor(name), f)
	page := approval.CallPage{Next: streamed.Next}
	if err != nil {
		return page, err
	}
	for c, err := range streamed.Calls {
		if err != nil {
			return page, err
		}
		page.Calls = append(page.Calls, c)
	}
	return page, nil
}

// Finished returns a call once it has a final outcome.
func (s *Stack) Finished(id string) approval.Call {
	s.T.Helper()
	Eventually(s.T, "the call has finished", func() bool { return s.Call(id).Outcome.Final() })
	return s.Call(id)
}

// Events returns the log's events that still have their content, in order.
func (w *World) Events() []approval.Event {
	w.T.Helper()
	db := w.Database.Raw(w.T)
	defer func() { require.NoError(w.T, db.Close()) }()
	rows, err := db.Query(`SELECT body FROM audit_events JOIN audit_contents ON sha256 = content_sha256 ORDER BY id`)
	require.NoError(w.T, err)
	defer rows.Close()
	var events []approval.Event
	for rows.Next() {
		var body []byte
		var e approval.Event
		require.NoError(w.T, rows.Scan(&body))
		require.NoError(w.T, json.Unmarshal(body, &e))
		events = append(events, e)
	}
	require.NoError(w.T, rows.Err())
	return events
}

// History returns the types of a call's events, in order.
func (w *World) History(callID string) []approval.EventType {
	w.T.Helper()
	var types []approval.EventType
	for _, e := range w.Events() {
		if e.Call != nil && e.Call.ID == callID || e.Subject == callID {
			types = append(types, e.Type)
		}
	}
	return types
}
