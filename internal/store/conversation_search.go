package store

import (
	"context"
	"fmt"
	"strings"

	"countersign/internal/approval"
)

// ConversationFilter chooses a page of someone's own conversations. An empty text chooses nothing out.
type ConversationFilter struct {
	Agent, Requester string
	After            string
	Limit            int
}

// OwnConversations returns a page of those that the actor owns, the newest first. next is empty on the last.
func (q Queries) OwnConversations(ctx context.Context, a approval.Actor, f ConversationFilter) (page []approval.Conversation, next string, err error) {
	var args params
	var narrow string
	order := callOrder{column: "created_at", desc: true}
	if f.After != "" {
		after, err := order.after(approval.Clean(f.After), &args)
		if err != nil {
			return nil, "", err
		}
		narrow = " AND " + after
	}
	if f.Agent != "" {
		narrow += " AND agent = " + args.add(approval.Clean(f.Agent))
	}
	searches := waysToOwn(a, approval.Clean(f.Requester), &args)
	for i, way := range searches {
		searches[i] = fmt.Sprintf("SELECT * FROM (SELECT %s FROM conversations WHERE %s%s%s LIMIT %d) way",
			conversationColumns, way, narrow, order.by(), f.Limit+1)
	}
	page, err = all(ctx, q, conversationFields, strings.Join(searches, " UNION ")+order.by(), args...)
	if len(page) > f.Limit {
		last := page[f.Limit-1]
		return page[:f.Limit], cursor(last.CreatedAt.UnixMicro(), last.ID), err
	}
	return page, "", err
}

// waysToOwn returns conditions that each follow one index in order, which an OR of them would not.
func waysToOwn(a approval.Actor, requester string, args *params) (ways []string) {
	me := opaque(args.add(a.ID()))
	mine := "requester = " + me + ofGuest(a.Guest, args)
	switch {
	case requester == "" && a.Guest != nil:
		return []string{mine}
	case requester == "":
		return []string{mine, "via <> '' AND via = " + me}
	case a.Guest != nil:
		return []string{mine + " AND " + me + " IN " + args.spellings(requester)}
	}
	for _, spelling := range approval.Spellings(requester) {
		person := opaque(args.add(spelling))
		ways = append(ways, "requester = "+person+" AND ("+person+" = "+me+" OR "+opaque("via")+" = "+me+")")
	}
	return ways
}
