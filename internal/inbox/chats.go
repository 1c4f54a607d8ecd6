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
	ToConfirm []approval.Conversation // all that wait for the requester; on the first page only
	Others    []approval.Conversation // the latest first
	Next      string                  // asks for the page after; empty on the last
}

// Chats returns a page of the actor's own conversations. Without a cursor, or for one that is not ours, it is the first.
func (b *Inbox) Chats(ctx context.Context, a approval.Actor, after string) (ChatPage, error) {
	toConfirm, err := b.db.ConversationsToConfirm(ctx, a.Email)
	if err != nil {
		return ChatPage{}, err
	}
	var page ChatPage
	updated, id, _ := strings.Cut(after, "-")
	micros, err := strconv.ParseInt(updated, 10, 64)
	if err != nil {
		micros, page.ToConfirm = math.MaxInt64, toConfirm
	}
	if page.Others, err = b.db.Conversations(ctx, a.Email, micros, approval.Name(id), chatsInPage+1+len(toConfirm)); err != nil {
		return ChatPage{}, err
	}
	listed := map[string]bool{}
	for _, c := range toConfirm {
		listed[c.ID] = true
	}
	page.Others = slices.DeleteFunc(page.Others, func(c approval.Conversation) bool { return listed[c.ID] })
	if len(page.Others) > chatsInPage {
		page.Others = page.Others[:chatsInPage]
		last := page.Others[chatsInPage-1]
		page.Next = fmt.Sprintf("%d-%s", last.UpdatedAt.UnixMicro(), last.ID)
	}
	return page, nil
}
