package store

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// Conversations returns those of which the actor is the requester, the latest first, from after the given time and id.
func (q Queries) Conversations(ctx context.Context, a approval.Actor, afterMicros int64, afterID string, limit int) ([]approval.Conversation, error) {
	args := params{a.ID(), afterMicros, afterID, limit}
	own := ofGuest(a.Guest, &args)
	return all(ctx, q, conversationFields, `
		SELECT `+conversationColumns+` FROM conversations
		WHERE requester = $1`+own+` AND updated_at <= $2 AND (updated_at < $2 OR id < $3)
		ORDER BY updated_at DESC, id DESC LIMIT $4`, args...)
}

// ConversationsToConfirm returns those in which a call waits for the requester, the latest first.
func (q Queries) ConversationsToConfirm(ctx context.Context, a approval.Actor) ([]approval.Conversation, error) {
	args := params{a.ID()}
	own := ofGuest(a.Guest, &args)
	return all(ctx, q, conversationFields, `
		SELECT `+conversationColumns+` FROM conversations
		WHERE id IN (SELECT conversation_id FROM calls WHERE decision = 'pending' AND requester = $1 AND verdict = 'confirm'`+own+`)
		ORDER BY updated_at DESC, id DESC`, args...)
}

// ConversationsToAnswer returns a conversation for each call that has a question for the requester, the latest first.
func (q Queries) ConversationsToAnswer(ctx context.Context, a approval.Actor) ([]approval.Conversation, error) {
	type commented struct {
		conversation approval.Conversation
		call         approval.Call
	}
	fields := func(r *commented) []any {
		return append(conversationFields(&r.conversation), &r.call.Via, asJSON{&r.call.Comments})
	}
	args := params{a.ID()}
	own := ofGuest(a.Guest, &args)
	rows, err := all(ctx, q, fields, `
		SELECT `+conversationColumns+`, call_via, comments FROM conversations
		JOIN (SELECT conversation_id, via AS call_via, comments FROM calls
			WHERE decision = 'pending' AND requester = $1 AND comments IS NOT NULL`+own+`) c ON id = conversation_id
		ORDER BY updated_at DESC, id DESC`, args...)
	var asked []approval.Conversation
	for _, r := range rows {
		if r.call.Requester, r.call.Decision = a.ID(), approval.Pending; r.call.AwaitsAnswer() {
			asked = append(asked, r.conversation)
		}
	}
	return asked, err
}

// TouchConversation moves a locked conversation to the top of its requester's list.
func (tx *Tx) TouchConversation(ctx context.Context, c approval.Conversation) error {
	tx.Publish(live.Chats(c.Requester))
	return tx.laterIf(ctx, "conversations", `UPDATE conversations SET updated_at = $2 WHERE id = $1`, c.ID, at(tx.Now))
}

// MarkUnseen moves a locked conversation to the top of its requester's list, as one that has news.
func (tx *Tx) MarkUnseen(ctx context.Context, id, requester string) error {
	tx.Publish(live.Chats(requester))
	return tx.later(ctx, "conversations", `UPDATE conversations SET updated_at = $2, unseen = TRUE WHERE id = $1`, id, at(tx.Now))
}

// MarkSeen takes the mark off, unless the conversation has had more news since it was read.
func (tx *Tx) MarkSeen(ctx context.Context, read approval.Conversation) error {
	tx.Publish(live.Chats(read.Requester))
	return tx.exec(ctx, `UPDATE conversations SET unseen = FALSE WHERE id = $1 AND updated_at = $2`, read.ID, at(read.UpdatedAt))
}
