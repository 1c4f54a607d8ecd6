package api

import (
	"io"
	"time"

	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/engine"
)

func (a api) startRun(r *request) error {
	m := conversation.Message{IdempotencyKey: r.idempotencyKey()}
	err := r.read(a.agent(&m.Agent), text("message", &m.Text), identifier("conversation_id", &m.ConversationID),
		toolChoice(&m.ToolChoice), text("on_behalf_of", &m.OnBehalfOf))
	if err != nil {
		return err
	}
	run, err := a.Conversations.Send(r.Context(), r.actor, m)
	if err != nil {
		return err
	}
	if run, err = a.awaitRun(r, run); err != nil {
		return err
	}
	return r.created("/runs/"+run.ID, run)
}

func (a api) getRun(r *request) error {
	return r.reply(a.waitRun(r, r.id()))
}

func (a api) resumeRun(r *request) error {
	given := map[string]engine.NewReview{}
	if err := r.read(decisions(given)); err != nil {
		return err
	}
	run, err := a.Engine.Resume(r.Context(), r.actor, r.id(), given)
	if err != nil {
		return err
	}
	return r.reply(a.awaitRun(r, run))
}

func (a api) dismissRun(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	return r.reply(a.Conversations.Dismiss(r.Context(), r.actor, r.id()))
}

func (a api) retryRun(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	run, err := a.Conversations.Retry(r.Context(), r.actor, r.id())
	if err != nil {
		return err
	}
	return r.reply(a.awaitRun(r, run))
}

func (a api) cancelRun(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	return r.reply(a.Conversations.Cancel(r.Context(), r.actor, r.id()))
}

type conversationView struct {
	ID       string    `json:"id"`
	Agent    string    `json:"agent"`
	Messages []message `json:"messages"`
	runs     []approval.Run
}

func (c conversationView) WriteJSON(w io.Writer) error {
	return approval.WriteWithList(w, c, "runs", c.runs, approval.Run.WriteJSON)
}

type message struct {
	Role  approval.Speaker `json:"role"`
	Text  string           `json:"text"`
	RunID string           `json:"run_id"`
	At    time.Time        `json:"at"`
}

func (a api) getConversation(r *request) error {
	t, err := a.Inbox.Conversation(r.Context(), r.actor, r.id())
	if err != nil {
		return err
	}
	c := conversationView{ID: t.ID, Agent: t.Agent, Messages: []message{}, runs: t.Runs}
	for _, e := range t.Entries {
		if e.Text != "" {
			c.Messages = append(c.Messages, message{e.Speaker, e.Text, e.RunID, e.At})
		}
	}
	return r.reply(c, nil)
}
