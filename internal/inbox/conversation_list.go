package inbox

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// ConversationFilter chooses a page of someone's own conversations.
type ConversationFilter = store.ConversationFilter

// Conversations returns a page of those that the actor owns, whatever their roles, the newest first. next is empty on the last.
func (b *Inbox) Conversations(ctx context.Context, a approval.Actor, f ConversationFilter) (page []approval.Conversation, next string, err error) {
	f.Limit, f.Requester = pageSize(f.Limit), approval.PersonID(f.Requester)
	return b.db.OwnConversations(ctx, a, f)
}
