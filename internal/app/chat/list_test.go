package chat_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
)

func TestEveryChatIsListedOnceWithItsMark(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		toConfirm, reviewed, settled := s.Ask(llmtest.Call{Name: "close_account"}), s.Ask(apptest.Refund("5000")), s.Ask(apptest.Refund("150"))
		var titles []string
		for i := range 51 {
			titles = append(titles, fmt.Sprintf("Message %d.", i))
			s.Say("customer", "", titles[i])
		}
		slices.Reverse(titles)
		laptop, phone := pagetest.SignedIn(t, s, "customer"), pagetest.SignedIn(t, s, "customer")
		first := laptop.Get("/chat")
		second := laptop.Get(first.Link("older-chats"))
		assert.Equal(t, titles, numbered.FindAllString(first.Text()+second.Text(), -1))
		assert.Empty(t, second.Link("older-chats"))
		assert.Equal(t, first.Link("older-chats"), laptop.Get("/chat?after=nonsense").Link("older-chats"))
		assert.Contains(t, first.Text(), "New chat Please help. Needs you", "however old it is")
		assert.NotContains(t, second.Body, toConfirm.ConversationID)

		phone.Get(pagetest.PageOfChat(reviewed))
		phone.Get(pagetest.PageOfChat(settled))
		assert.NotContains(t, laptop.Get(first.Link("older-chats")).Text(), "Please help. New", "it was read on another device")
		s.Decide("manager", reviewed.Calls[0].ID, apptest.Reject(""))
		s.Continuation(reviewed.ID)
		_, err := s.Engine.Correct(t.Context(), s.Actor("manager"), settled.Calls[0].ID, apptest.Found(approval.Failed, "It bounced."))
		require.NoError(t, err)
		assert.Equal(t, 2, strings.Count(laptop.Get("/chat").Text(), "Please help. New"), "news brings a chat to the first page")
	})
}

func TestTheListFollowsNewsInABrowser(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	waiting := s.Ask(apptest.Refund("5000"))
	var open approval.Run
	for i := range 51 {
		open = s.Say("customer", "", fmt.Sprintf("Message %d.", i))
	}
	tab := pagetest.WindowOf(t, s, "customer", "/chat")
	tab.ClickText("Older chats")
	tab.ClickText("Please help.")
	tab.WaitText("Waiting for review.")
	tab.WaitText("Newest chats")

	tab.Open(pagetest.PageOfChat(open))
	waitForStream(tab)
	s.Decide("manager", waiting.Calls[0].ID, apptest.Approve())
	s.Continuation(waiting.ID)
	tab.Wait(`/^Please help.\s+New/.test(document.querySelector(".rows li").innerText)`)
	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{{Name: "close_account"}}})
	s.Say("customer", "", "Close my account.")
	tab.Wait(`/^Close my account.\s+Needs you/.test(document.querySelector(".rows li").innerText)`)
	tab.Wait(`document.querySelectorAll(".rows li[id]").length === 51`)

	s.Say("customer", open.ConversationID, "More.")
	pagetest.SignedIn(t, s, "customer").Await("/chat", "Message 50. support") // it is in sight, so its mark goes
	tab.Open("/chat?list")
	pagetest.Inspect(tab, "chat-list", "Needs you")
}
