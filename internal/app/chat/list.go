package chat

import (
	"context"
	"slices"

	"countersign/web/templates"
)

// list returns the page of conversations that stands beside a chat.
func (h Pages) list(ctx context.Context, r reader, at place) (templates.ChatListView, error) {
	page, err := h.Inbox.Chats(ctx, r.actor, at.after)
	var v templates.ChatListView
	for i, c := range slices.Concat(page.ToAnswer, page.ToConfirm, page.Others) {
		row := templates.ConversationRow{
			ID: "chat-" + c.ID, URL: place{id: c.ID, after: at.after}.url(), Title: c.Title, Agent: r.policy.AgentTitle(c.Agent),
			At: c.UpdatedAt, Current: c.ID == at.id,
		}
		switch inSight := row.Current && at.before == 0; {
		case i < len(page.ToAnswer):
			row.Mark = templates.Message{Tone: templates.Warn, Text: "Question"}
		case i < len(page.ToAnswer)+len(page.ToConfirm):
			row.Mark = templates.Message{Tone: templates.Warn, Text: "Needs you"}
		case c.Unseen && !inSight:
			row.Mark = templates.Message{Tone: templates.Info, Text: "New"}
		}
		v.Rows = append(v.Rows, row)
	}
	if at.after != "" {
		v.FirstURL = listURL("")
	}
	if page.Next != "" {
		v.NextURL = listURL(page.Next)
	}
	return v, err
}
