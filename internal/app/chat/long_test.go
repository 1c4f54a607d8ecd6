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
	"countersign/internal/apptest/browser"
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
	tab.Viewport(375, 667)
	tab.ClickText("1 request waiting")
	tab.Wait(`location.hash && ` + inSight(".status-card .card-head"))
	tab.ClickText("Show earlier messages")
	tab.WaitText("Show the latest messages")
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

// inSight is true in a browser once the middle of the element can be seen.
func inSight(selector string) string {
	return fmt.Sprintf(`(e => (box => e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)))(e.getBoundingClientRect()))(document.querySelector(%q))`, selector)
}

// sentForTurn returns what an open page is sent from a message until its answer is complete.
func sentForTurn(s *apptest.Stack, events *pagetest.EventReader, conversationID, answer string) string {
	s.Model.Script(llmtest.Step{Text: answer})
	s.Say("customer", conversationID, "And then?")
	return events.Through(`id="conversation" class="conversation" data-say="` + answer)
}

func TestAnOpenChatIsSentOnlyWhatHasChanged(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), keepWaiting)
	run := s.Ask(apptest.Refund("5000"))
	for i := range 48 {
		s.Say("customer", run.ConversationID, fmt.Sprintf("Message %d.", i))
	}
	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	events := pagetest.SignedIn(t, s, "customer").Events("/chat/events?conversation=" + run.ConversationID)
	events.Until("Message 47.")

	for _, answer := range []string{"First.", "Second.", "Third."} { // the request slides off the page
		assert.NotContains(t, sentForTurn(s, events, run.ConversationID, answer), "Message 47.")
		tab.WaitText(answer)
	}
	s.Decide("manager", run.Calls[0].ID, apptest.Reject(""))
	s.Continuation(run.ID)
	tab.WaitText("Rejected. Nothing was done.")
	tab.WaitNoText("is working")
	const entries = `[...document.querySelectorAll("#conversation .entry")].map(e => e.id + e.innerText)`
	updated := browser.Eval[[]string](tab, entries)
	tab.Reload()
	assert.Equal(t, browser.Eval[[]string](tab, entries), updated)
	assert.Len(t, updated, 101)
}

// BenchmarkTurnOfALongChat reports what an open page is sent, and how long one turn takes.
func BenchmarkTurnOfALongChat(b *testing.B) {
	for _, turns := range []int{100, 1000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			s := apptest.New(b, dbtest.SQLite(b))
			run := s.Say("customer", "", "Hello")
			for i := range turns {
				s.Model.Script(llmtest.Step{Text: strings.Repeat("It is a long story. ", 15)})
				s.Say("customer", run.ConversationID, fmt.Sprintf("Message %d.", i))
			}
			events := pagetest.SignedIn(b, s, "customer").Events("/chat/events?conversation=" + run.ConversationID)
			events.Until(`id="conversation"`)
			sent, n := 0, 0
			for b.Loop() {
				n++
				sent += len(sentForTurn(s, events, run.ConversationID, fmt.Sprintf("Answer %d.%s", n, strings.Repeat(" It is a long story.", 15))))
			}
			b.ReportMetric(float64(sent)/float64(n), "sent-B/turn")
		})
	}
}

func TestAPhoneKeepsTheHeaderAndWholeAmounts(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	s.Model.Script(llmtest.Step{Text: strings.Repeat("It is a long story. ", 150) + "\n\n| Order | Item | Paid | Refunded | Date |\n|---|---|--:|--:|---|\n" +
		"| A1 | An espresso machine with a grinder and two cups | 12,345.67 EUR | 1 800,00 € | 29 December 2026 |"})
	run := s.Say("customer", "", "List my orders, with all that I have paid for them")
	tab := browser.New(t, s.URL)
	tab.Viewport(375, 667)
	pagetest.VisitAs(t, s, tab, "customer", pagetest.PageOfChat(run))
	tab.Wait(`scrollY > 500 && ` + inSight(".chat-head .back"))
	assert.Equal(t, []int{1, 1, 1}, browser.Eval[[]int](tab, `[...document.querySelectorAll(".prose td")].slice(2).map(cell => {
		const text = new Range();
		text.selectNodeContents(cell);
		return text.getClientRects().length;
	})`), "lines in each cell")
	pagetest.Inspect(tab, "chat-table", "espresso")
}
