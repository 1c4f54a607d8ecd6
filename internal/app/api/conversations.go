package api

import (
	"net/http"
	"time"

	"countersign/internal/approval"
	"countersign/internal/inbox"
)

// listedConversation is a conversation without its content.
type listedConversation struct {
	ID        string    `json:"id"`
	Agent     string    `json:"agent"`
	Requester string    `json:"requester"`
	Via       *string   `json:"via"`
	Title     string    `json:"title"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	Unseen    bool      `json:"unseen"`
}

func listed(c approval.Conversation) listedConversation {
	return listedConversation{c.ID, c.Agent, c.Requester, approval.OrNull(c.Via), c.Title, c.CreatedAt, c.UpdatedAt, c.Unseen}
}

func (a api) listConversations(r *request) error {
	limit, err := readLimit(r.query)
	if err != nil {
		return err
	}
	found, next, err := a.Inbox.Conversations(r.Context(), r.actor, inbox.ConversationFilter{
		Agent:     a.Policy.Snapshot().Config.AgentNamed(r.query.Get("agent")),
		Requester: r.query.Get("requester"), After: r.query.Get("after"), Limit: limit,
	})
	if err != nil {
		return err
	}
	page := make([]listedConversation, len(found))
	for i, c := range found {
		page[i] = listed(c)
	}
	return r.write(http.StatusOK, struct {
		Conversations []listedConversation `json:"conversations"`
		Next          *string              `json:"next"`
	}{page, approval.OrNull(next)})
}

func (a api) getConversation(r *request) error {
	c, err := a.Inbox.StreamConversation(r.Context(), r.actor, r.id())
	return r.reply(streamedConversation(c), err)
}

func (a api) markSeen(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	c, err := a.Conversations.MarkSeenNow(r.Context(), r.actor, r.id())
	return r.reply(listed(c), err)
}
