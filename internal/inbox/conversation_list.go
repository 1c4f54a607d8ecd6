package inbox

import (
	"cmp"
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// ConversationFilter chooses a page of someone's own conversations.
type ConversationFilter = store.ConversationFilter

// Conversations returns a page of those that the actor owns, whatever their roles, the newest first. next is empty on the last.
func (b *Inbox) Conversations(ctx context.Context, a approval.Actor, f ConversationFilter) (page []approval.Conversation, next string, err error) {
	f.Limit, f.Requester = min(cmp.Or(max(f.Limit, 0), defaultPage), largestPage), approval.PersonID(f.Requester)
	return b.db.OwnConversations(ctx, a, f)
}

// Conversation returns one that the actor may read, without its content.
func (b *Inbox) Conversation(ctx context.Context, a approval.Actor, id string) (approval.Conversation, error) {
	c, err := b.db.Conversation(ctx, approval.Name(id))
	if err != nil {
		return c, store.Missing(err, "conversation")
	}
	if _, err := b.lastReadableRun(ctx, b.policy.Snapshot(), a, c); err != nil {
		return approval.Conversation{}, err
	}
	return c, nil
}
