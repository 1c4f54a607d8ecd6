package store

import (
	"context"
	"fmt"
	"math"
	"strings"

	"countersign/internal/approval"
)

// ConversationFilter chooses a page of someone's own conversations. Empty fields do not narrow it.
type ConversationFilter struct {
	Agent, Requester string
	After            string
	Limit            int
}

// OwnConversations returns a page of those that the actor owns, the newest first. next is empty on the last.
func (q Queries) OwnConversations(ctx context.Context, a approval.Actor, f ConversationFilter) (page []approval.Conversation, next string, err error) {
	created, id := int64(math.MaxInt64), ""
	if f.After != "" {
		if created, id, err = readCursor(approval.Clean(f.After)); err != nil {
			return nil, "", err
		}
	}
	const newestFirst = "created_at DESC, id DESC"
	var args params
	var rest string
	if agent := approval.Clean(f.Agent); agent == "" {
		rest = "(created_at, id) < " + args.row(created, id) + " ORDER BY " + newestFirst
	} else { // given an equality, PostgreSQL would pass over all other agents' in the index without agent
		rest = "agent >= " + args.add(agent) + " AND (agent, created_at, id) < " + args.row(agent, created, id) + " ORDER BY agent DESC, " + newestFirst
	}
	searches := waysToOwn(a, approval.Clean(f.Requester), &args)
	for i, way := range searches {
		searches[i] = fmt.Sprintf("SELECT * FROM (SELECT %s FROM conversations WHERE %s AND %s LIMIT %d) way", conversationColumns, way, rest, f.Limit+1)
	}
	page, err = all(ctx, q, conversationFields, strings.Join(searches, " UNION ")+" ORDER BY "+newestFirst, args...)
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
