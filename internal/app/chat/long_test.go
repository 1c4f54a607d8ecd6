package chat_test

import (
	"fmt"
	"net/http"
	"regexp"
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

const keepWaiting = `agents: {support: {on_new_message: keep}}`

var numbered = regexp.MustCompile(`Message \d+\.`)

// sayAtLength adds messages of the largest size, and returns how each begins.
func sayAtLength(s *apptest.Stack, conversationID string, messages int) (starts []string) {
	for i := range messages {
		start := fmt.Sprintf("Message %d.", i)
		s.Say("customer", conversationID, start+strings.Repeat(" and so on", (approval.MaxMessage-len(start))/10))
		starts = append(starts, start)
	}
	return starts
}

// readBack follows the links to earlier messages, and returns the numbered ones in order.
func readBack(t *testing.T, c *pagetest.Client, path string) (starts []string) {
	for path != "" {
		page := c.Get(path)
		require.Equal(t, http.StatusOK, page.Status)
		assert.Less(t, len(page.Body), 160<<10)
		starts, path = slices.Concat(numbered.FindAllString(page.Body, -1), starts), page.Link("earlier")
	}
	return starts
}

func TestALongConversationIsPaged(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, keepWaiting)
		run := s.Ask(apptest.Refund("5000"))
		chat, call, customer := pagetest.PageOfChat(run), pagetest.PageOfCall(run.Calls[0]), pagetest.SignedIn(t, s, "customer")
		assert.Empty(t, customer.Get(chat).Link("earlier"))
		said := sayAtLength(s, run.ConversationID, 5)

		assert.Equal(t, said, readBack(t, customer, chat), "each message is on one page")
		latest := customer.Get(chat)
		assert.Regexp(t, `From earlier in this chat .* Waiting for review\..* Withdraw`, latest.Text())
		assert.Empty(t, latest.Link("latest"))
		assert.Equal(t, chat, customer.Get(latest.Link("earlier")).Link("latest"))
		for _, before := range []string{"nonsense", "-1", "99999999999"} {
			assert.Contains(t, customer.Get(chat+"?before="+before).Text(), "Message 4.", before)
		}
		assert.Equal(t, chat, customer.Get(chat+"?before=1").Link("latest"))
		sent := customer.Events("/chat/events?conversation=" + run.ConversationID).Until(`id="conversation"`)
		assert.Equal(t, latest.Link("earlier"), pagetest.Reply{Body: sent}.Link("earlier"), "the stream sends the same page")

		auditor, manager := pagetest.SignedIn(t, s, "auditor"), pagetest.SignedIn(t, s, "manager")
		around := auditor.Get(call)
		assert.Contains(t, around.Text(), "Requester Please help.", "a call opens with what led to it")
		assert.Equal(t, said, readBack(t, auditor, around.Link("latest")))
		assert.Empty(t, readBack(t, manager, around.Link("latest")), "a reviewer reads no further than their call")

		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		s.Continuation(run.ID)
		assert.Contains(t, customer.Get(chat).Text(), "Approved. It succeeded.", "the record stands beside the answer")
		assert.Equal(t, said, readBack(t, manager, manager.Get(call).Link("latest")))
		s.Say("customer", run.ConversationID, "Message 99. Something private.")
		assert.Equal(t, said, readBack(t, manager, manager.Get(call).Link("latest")))
	})
}

func TestManyShortMessagesArePaged(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	run := s.Say("customer", "", "Hello")
	var said []string
	for i := range 55 {
		said = append(said, fmt.Sprintf("Message %d.", i))
		s.Say("customer", run.ConversationID, said[i])
	}
	customer := pagetest.SignedIn(t, s, "customer")
	assert.Equal(t, 100, strings.Count(customer.Get(pagetest.PageOfChat(run)).Body, `class="entry"`))
	assert.Equal(t, said, readBack(t, customer, pagetest.PageOfChat(run)))
}

func TestALongRequestIsConfirmedOnlyWhereItIsShownWhole(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	run := s.Ask(llmtest.Call{Name: "close_account", Arguments: `{"why":"` + strings.Repeat("é", approval.BriefLength) + `","also":"wire it all"}`})
	customer := pagetest.SignedIn(t, s, "customer")
	chat := customer.Get(pagetest.PageOfChat(run))
	assert.Regexp(t, "too long to show here.*Read and decide", chat.Text())
	assert.NotContains(t, chat.Body, `value="approve"`)
	assert.Regexp(t, "Also wire it all.*Confirm", customer.Get(pagetest.PageOfCall(run.Calls[0])).Text())
}

func TestEarlierMessagesInABrowser(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), keepWaiting)
	run := s.Ask(apptest.Refund("5000"))
	sayAtLength(s, run.ConversationID, 1)
	s.Model.Script(llmtest.Step{Text: strings.Repeat("It is a long story. ", 7000)})
	s.Say("customer", run.ConversationID, "Tell me everything.")
	s.Say("customer", run.ConversationID, "Any news?")

	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	pagetest.Inspect(tab, "chat-latest", "From earlier in this chat")
	tab.ClickText("Show earlier messages")
	pagetest.Inspect(tab, "chat-earlier", "Show the latest messages")
	tab.Type("#message", "Thank you.")
	tab.ClickText("Send")
	tab.WaitText("Any news?")
	tab.WaitText("Thank you.")

	tab = pagetest.VisitAs(t, s, tab.Another(), "auditor", pagetest.PageOfCall(run.Calls[0]))
	tab.ClickText("Show the latest messages")
	pagetest.Inspect(tab, "call-conversation", "Show earlier messages")
	s.Say("customer", run.ConversationID, "One more thing.")
	tab.WaitText("One more thing.")
}
