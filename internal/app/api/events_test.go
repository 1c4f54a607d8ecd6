package api_test

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/app/api"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/llm/llmtest"
)

// holding scripts an answer that stops after its first word, until release.
func (d door) holding(text string, calls ...llmtest.Call) (release func()) {
	wait := make(chan struct{})
	d.Model.Script(llmtest.Step{Text: text, Calls: calls, Wait: wait})
	return func() { close(wait) }
}

// stored leaves out the drafts, whose pieces depend on timing.
func stored(events []string) []string {
	return slices.DeleteFunc(events, func(e string) bool { return strings.HasPrefix(e, "text ") || strings.HasPrefix(e, "delta ") })
}

func TestEventsFollowARequestFromItsFirstWordToItsAnswer(t *testing.T) {
	onBoth(t, "", func(t *testing.T, d door) {
		watched := d
		if d.Database.URL != "" {
			watched = door{d.Replica()}
		}
		release := d.holding("One moment.", apptest.Refund("5000"), apptest.Refund("6000"))
		run := d.Send("customer", "", "Refund me.")
		streams := []*following{follow(t, d.as("customer"), run.ConversationID), follow(t, watched.as("customer"), run.ConversationID)}
		for _, s := range streams {
			assert.Equal(t, []string{"run running", "text One"}, s.until("text One"))
			assert.Equal(t, run.ID, s.last().RunID)
		}
		release()
		paused := []string{"done One moment.", "call pending waiting", "call pending waiting", "run paused"}
		for _, s := range streams {
			assert.Equal(t, paused, stored(s.until("run paused")))
			assert.JSONEq(t, string(do(t, d.as("customer"), "GET /runs/"+run.ID, "").Body), s.last().Raw)
		}
		assert.Equal(t, paused, follow(t, d.as("customer"), run.ConversationID).until("run paused"), "for one who comes late")

		calls := d.Await(run.ID).Calls
		d.Decide("manager", calls[0].ID, apptest.Approve())
		for _, s := range streams {
			assert.Equal(t, []string{"call approved waiting", "run paused"}, s.until("run paused"))
			assert.Len(t, s.last().Pending, 1)
		}

		d.Model.Script(llmtest.Step{Text: "Half is\r\nrefunded."})
		d.Decide("manager", calls[1].ID, apptest.Reject("No."))
		for _, s := range streams {
			assert.Subset(t, s.until("run completed"),
				[]string{"call rejected not_run", "run resumed", "call approved succeeded", "done Half is\r\nrefunded."})
		}
	})
}

func TestEventsTellOfOldCallsThatChange(t *testing.T) {
	onBoth(t, apptest.Payments, func(t *testing.T, d door) {
		end := d.ServePayments()
		run := d.Ask(llmtest.Call{Name: "refund_charge", Arguments: `{"charge":"eur-1","amount":100}`})
		id := run.Calls[0].ID
		d.Model.Script(llmtest.Step{Text: "Later."})
		d.Say("customer", run.ConversationID, "Thanks.")
		s := follow(t, d.as("customer"), run.ConversationID)
		assert.Equal(t, []string{"done Later.", "run completed"}, s.until("run completed"), "earlier runs are left out")

		end(id, "succeeded")
		assert.Equal(t, []string{"call allowed succeeded"}, s.until("call allowed succeeded"))
		ok(d.as("director").Correct(t.Context(), id, approval.Failed, "It bounced."))(t)
		assert.Equal(t, []string{"call allowed failed"}, s.until("call allowed failed"))
		assert.JSONEq(t, string(do(t, d.as("customer"), "GET /calls/"+id, "").Body), s.last().Raw)
		assert.Contains(t, follow(t, d.as("customer"), run.ConversationID).until("run completed"), "call allowed failed")
	})
}

func TestEventsWarnOfATwinThatComesIntoDoubt(t *testing.T) {
	d := newDoor(t)
	d.Shop.Handle("issue_refund", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	first, second := d.Ask(apptest.Refund("5000")), d.Ask(apptest.Refund("5000"))
	s := follow(t, d.as("customer"), second.ConversationID)
	s.until("run paused")
	d.Decide("manager", first.Calls[0].ID, apptest.Approve())
	s.until("call pending waiting")
	assert.Contains(t, s.last().Raw, first.Calls[0].ID)
}

func TestAnAnswerIsSentInDeltasAndTakenBackIfItComesToNothing(t *testing.T) {
	d := newDoor(t)
	defer d.holding("One moment.")()
	run := d.Send("customer", "", "Hello.")
	s := follow(t, d.as("customer"), run.ConversationID)
	s.until("text One")

	question, draft := d.DB.Hub.DraftWithQuestion(run.ConversationID)
	for i := range 5 {
		piece := fmt.Sprint(i, strings.Repeat("é", 20_000))
		draft += piece
		d.DB.Hub.SetDraft(run.ConversationID, question, draft)
		require.Len(t, s.until("delta "+piece), 1)
	}
	assert.Less(t, len(s.all()), len(draft)+2000)
	assert.Len(t, follow(t, d.as("customer"), run.ConversationID).until("text "+draft), 2, "whole, for one who comes late")

	d.DB.Hub.SetDraft(run.ConversationID, question, "Second try")
	assert.Len(t, s.until("text Second try"), 1)
	ok(d.as("customer").Cancel(t.Context(), run.ID))(t)
	assert.Equal(t, []string{"text ", "run failed"}, s.until("run failed"))

	d.DB.Hub.SetDraft(run.ConversationID, question, "Left behind by a replica that died")
	d.Model.Script(llmtest.Step{Text: "Here."})
	ok(d.as("customer").Retry(t.Context(), run.ID))(t)
	s.until("run completed")
	assert.NotContains(t, s.all(), "Left behind")
}

func TestEventsShowAReviewerNoMoreThanTheConversationDoes(t *testing.T) {
	onBoth(t, "", func(t *testing.T, d door) {
		run := d.Ask(apptest.Refund("5000"))
		id := run.ConversationID
		reviewer, auditor := follow(t, d.as("manager"), id), follow(t, d.as("auditor"), id)
		assert.Equal(t, []string{"call pending waiting", "run paused"}, reviewer.until("run paused"))
		release := d.holding("Refunded now.")
		d.Decide("manager", run.Calls[0].ID, apptest.Approve())
		reviewer.until("text Refunded")
		release()
		reviewer.until("run completed")

		release = d.holding("Private matters.", llmtest.Call{Name: "close_account"})
		private := d.Send("customer", id, "Something else.")
		auditor.until("text Private")
		late := follow(t, d.as("manager"), id)
		assert.Equal(t, []string{"call approved succeeded", "run completed"}, late.until("run completed"))
		release()
		auditor.until("run paused")
		confirm := d.Await(private.ID).Calls[0]
		// A change to their own call comes after all of that, so by then they would have had it.
		ok(d.as("director").Correct(t.Context(), run.Calls[0].ID, approval.Failed, "It bounced."))(t)
		for _, s := range []*following{reviewer, late} {
			assert.Equal(t, []string{"call approved failed"}, s.until("call approved failed"))
			assert.NotContains(t, s.all(), confirm.ID)
		}

		d.Model.Script(llmtest.Step{Text: "Another.", Calls: []llmtest.Call{apptest.Refund("7000")}})
		again := d.Say("customer", id, "Refund more.")
		assert.Subset(t, reviewer.until("run paused"), []string{"done Another.", "call pending waiting"})
		assert.Equal(t, again.ID, reviewer.last().ID)
	})
}

func TestEventsEndForAReviewerWhoseOnlyCallIsEditedOutOfReach(t *testing.T) {
	d := newDoor(t)
	run := d.Ask(apptest.Refund("5000"))
	s := follow(t, d.as("manager"), run.ConversationID)
	s.until("run paused")
	d.Decide("director", run.Calls[0].ID, apptest.Edit(apptest.RefundOf("31415")))
	assert.Empty(t, s.rest())
}

func TestEventsEndWithTheAccessOfAUser(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(door){
		"revoked":   func(d door) { d.revokeTokens("auditor") },
		"expired":   func(d door) { d.Advance(2 * time.Hour) },
		"role lost": func(d door) { d.SetRoles("auditor", "customer") },
		"reloaded":  func(d door) { d.Reload(`roles: {auditor: {audit: false, use: ["*"]}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDoor(t)
			run := d.Say("customer", "", "Hello.")
			s := follow(t, d.expiring("auditor", time.Hour, approval.ScopeAudit), run.ConversationID)
			s.until("run completed")
			lose(d)
			d.Send("customer", run.ConversationID, "More.")
			assert.Empty(t, s.rest())
		})
	}
}

func (d door) revokeTokens(name string) {
	tokens, err := d.Accounts.Tokens(d.T.Context(), account.CommandLine(), apptest.Email(name))
	require.NoError(d.T, err)
	for _, token := range tokens {
		require.NoError(d.T, d.Accounts.RevokeToken(d.T.Context(), account.CommandLine(), token.ID))
	}
}

func (d door) expiring(name string, lifetime time.Duration, scopes ...approval.Scope) apptest.Client {
	token, err := d.Accounts.CreateToken(d.T.Context(), account.CommandLine(), account.NewToken{Email: apptest.Email(name), Lifetime: lifetime, Scopes: scopes})
	require.NoError(d.T, err)
	return apptest.Client{URL: d.URL, Token: token}
}

func TestAQuietStreamBeatsAndEndsWithItsSession(t *testing.T) {
	d := newDoor(t)
	brief := d.Guest(d.as("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: "u1", ExpiresIn: 60})
	id := ok(brief.Waiting().Send(t.Context(), apptest.NewRun{Message: "Hello."}))(t).ConversationID
	ending := follow(t, brief, id)
	ending.until("run completed")
	d.Advance(time.Minute)

	req := ok(http.NewRequestWithContext(t.Context(), http.MethodGet, d.URL+api.Prefix+"/conversations/"+id+"/events", nil))(t)
	req.Header.Set("Authorization", "Bearer "+d.guest("u1").Token)
	resp, err := (&http.Client{Timeout: apptest.Patience}).Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	for lines, beats := bufio.NewScanner(resp.Body), 0; beats < 2; {
		require.True(t, lines.Scan())
		if strings.HasPrefix(lines.Text(), ":") {
			beats++
		}
	}
	assert.Empty(t, ending.rest())
}

func TestStreamsCountForEachRequesterHoldNoTurnAndEndOnShutdown(t *testing.T) {
	d := newDoor(t)
	guest, other := d.guest("u1"), d.guest("u2")
	id := ok(guest.Waiting().Send(t.Context(), apptest.NewRun{Message: "Hello."}))(t).ConversationID
	var streams []*following
	for range 32 {
		streams = append(streams, follow(t, guest, id))
	}
	events := "GET /conversations/" + id + "/events"
	assert.Equal(t, approval.RateLimited, bodyOf[apptest.Problem](t, http.StatusTooManyRequests, do(t, d.guest("u1"), events, "")).Code)
	ok(guest.Conversation(t.Context(), id))(t)
	follow(t, other, ok(other.Send(t.Context(), apptest.NewRun{Message: "Hello."}))(t).ConversationID)
	follow(t, d.as("app"), id)

	streams[0].close()
	apptest.Eventually(t, "its seat is free", func() bool { return do(t, guest, events, "").Status == http.StatusOK })
	require.NoError(t, d.Stop())
	assert.Contains(t, streams[1].rest(), "run completed")
}

func TestALargeRunIsOneEvent(t *testing.T) {
	d := newDoor(t)
	d.Shop.Handle("lookup_order", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("line\n", 20_000)) })
	var calls []llmtest.Call
	for i := range 4 {
		calls = append(calls, llmtest.Call{Name: "lookup_order", Arguments: fmt.Sprintf("{\n\"order\":\r\n\"A%d\"}", i)})
	}
	run := d.Ask(calls...)
	s := follow(t, d.as("customer"), run.ConversationID)
	s.until("run completed")
	assert.JSONEq(t, string(do(t, d.as("customer"), "GET /runs/"+run.ID, "").Body), s.last().Raw)
}

func TestEventsCatchUpForAReviewerWhoComesToSeeALaterRun(t *testing.T) {
	d := newDoor(t)
	first := d.Ask(apptest.Refund("5000"))
	d.Decide("manager", first.Calls[0].ID, apptest.Approve())
	d.Continuation(first.ID)
	manager, customer := follow(t, d.as("manager"), first.ConversationID), follow(t, d.as("customer"), first.ConversationID)
	manager.until("run completed")
	d.Model.Script(llmtest.Step{Text: "First step.", Calls: []llmtest.Call{{Name: "lookup_order", Arguments: `{"order":"A"}`}}})
	release := d.holding("Second step.", apptest.Refund("7000"))
	d.Send("customer", first.ConversationID, "And another.")
	customer.until("done First step.")
	// Once this has arrived, the reviewer's stream has read past the step that it could not show.
	_, err := d.as("manager").Correct(t.Context(), first.Calls[0].ID, approval.Failed, "It bounced.")
	require.NoError(t, err)
	assert.NotContains(t, manager.until("call approved failed"), "done First step.")
	release()
	assert.Contains(t, manager.until("run paused"), "done First step.")
}
