package api

import (
	"countersign/internal/conversation"
	"countersign/internal/engine"
)

func (a api) startRun(r *request) error {
	m := conversation.Message{IdempotencyKey: r.idempotencyKey()}
	err := r.read(a.agent(&m.Agent), text("message", &m.Text), identifier("conversation_id", &m.ConversationID),
		toolChoice(&m.ToolChoice), text("on_behalf_of", &m.OnBehalfOf), stringMap("profile", &m.Profile))
	if err != nil {
		return err
	}
	run, err := a.Conversations.Send(r.Context(), r.actor, m)
	if err != nil {
		return err
	}
	later, err := a.awaitRun(r, run)
	if err != nil {
		return err
	}
	return r.created("/runs/"+run.ID, later)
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
