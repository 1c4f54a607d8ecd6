package inbox

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/approval"
)

const chatsInPage = 50

// ChatPage is one page of a requester's conversations.
type ChatPage struct {
	ToAnswer  []approval.Conversation // all with a question for the requester; on the first page only
	ToConfirm []approval.Conversation // all others that wait for the requester; likewise
	Others    []approval.Conversation // the latest first
	Next      string                  // asks for the page after; empty on the last
}

// Chats returns a page of the actor's own conversations. Without a cursor, or for one that is not ours, it is the first.
func (b *Inbox) Chats(ctx context.Context, a approval.Actor, after string) (ChatPage, error) {
	toConfirm, err := b.db.ConversationsToConfirm(ctx, a)
	if err != nil {
		return ChatPage{}, err
	}
	toAnswer, err := b.db.ConversationsToAnswer(ctx, a)
	if err != nil {
		return ChatPage{}, err
	}
	listed := map[string]bool{}
	once := func(list []approval.Conversation) []approval.Conversation {
		return slices.DeleteFunc(list, func(c approval.Conversation) bool {
			seen := listed[c.ID]
			listed[c.ID] = true
			return seen
		})
	}
	page := ChatPage{ToAnswer: once(toAnswer), ToConfirm: once(toConfirm)}
	updated, id, _ := strings.Cut(after, "-")
	micros, err := strconv.ParseInt(updated, 10, 64)
	if err != nil {
		micros = math.MaxInt64
	} else {
		page = ChatPage{}
	}
	others, err := b.db.Conversations(ctx, a, micros, approval.Name(id), chatsInPage+1+len(listed))
	if err != nil {
		return ChatPage{}, err
	}
	page.Others = once(others)
	if len(page.Others) > chatsInPage {
		page.Others = page.Others[:chatsInPage]
		last := page.Others[chatsInPage-1]
		page.Next = fmt.Sprintf("%d-%s", last.UpdatedAt.UnixMicro(), last.ID)
	}
	return page, nil
}
