package chat_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

const twoApprovals = `
rules:
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, approvals: 2}
  - {name: own-account, tools: [close_account], then: confirm}
approvals: {reject_reason: A supervisor declined this.}`

// formTo returns the address of the page's form whose path ends in the action.
func formTo(page pagetest.Reply, action string) string {
	return regexp.MustCompile(`/(calls|runs)/[^/"]+/` + action + `[^"]*`).FindString(page.Body)
}

func saying(r engine.NewReview, reason string, revision int) engine.NewReview {
	r.Reason, r.Revision, r.Note = reason, revision, "For staff only."
	return r
}

func lastAsked(s *apptest.Stack) llmtest.Request {
	requests := s.Model.Requests()
	return requests[len(requests)-1]
}

func TestACardGivesEachReasonToWhoeverGaveIt(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), twoApprovals)
	run := s.Ask(apptest.Refund("5000"))
	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	s.Decide("manager", run.Calls[0].ID, saying(apptest.Approve(), "Looks right", 1))
	tab.WaitText("Said on approving: Looks right")
	s.Decide("director", run.Calls[0].ID, apptest.Reject(""))
	s.Continuation(run.ID)
	tab.WaitText("Rejected. Nothing was done.")
	assert.NotContains(t, tab.Text("#messages"), "Looks right")
	assert.Equal(t, "It was rejected and did not run. Reason: A supervisor declined this.", lastAsked(s).Results()[0])

	run = s.Ask(apptest.Refund("5000"))
	s.Decide("manager", run.Calls[0].ID, saying(apptest.Edit(apptest.RefundOf("3000")), "One item only", 1))
	s.Decide("director", run.Calls[0].ID, saying(apptest.Approve(), "Fine by me", 2))
	s.Continuation(run.ID)
	tab.Open(pagetest.PageOfChat(run))
	assert.Regexp(t, `Reason given: One item only\s+Said on approving: Fine by me`, tab.Text(".status-card"))
	assert.Contains(t, lastAsked(s).Results()[0], "Reason: One item only")
	assert.NotContains(t, tab.Text("body"), "For staff only.")

	run = s.Ask(llmtest.Call{Name: "close_account"})
	tab.Open(pagetest.PageOfChat(run))
	tab.ClickText("Decline")
	s.Continuation(run.ID)
	assert.Contains(t, lastAsked(s).Results()[0], "The requester was asked to confirm this call, and declined.")
	assert.NotContains(t, lastAsked(s).Results()[0], "supervisor")
}

func TestACardSaysWhatWasFoundAndNeverTheNote(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "The bank timed out", http.StatusGatewayTimeout)
	})
	run, customer := s.Ask(apptest.Refund("150")), pagetest.SignedIn(t, s, "customer")
	found := engine.NewFinding{Outcome: approval.Failed, Reason: "No money left us.", Note: "For staff only."}
	_, err := s.Engine.Settle(t.Context(), s.Actor("manager"), run.Calls[0].ID, found)
	assert.NoError(t, err)
	for _, page := range []string{pagetest.PageOfChat(run), pagetest.PageOfCall(run.Calls[0])} {
		assert.Regexp(t, "It failed.*What they found: No money left us.*The bank timed out", customer.Get(page).Text())
		assert.NotContains(t, customer.Get(page).Body, "For staff only.")
	}

	found.Outcome, found.Reason = approval.Succeeded, "It came through late."
	_, err = s.Engine.Correct(t.Context(), s.Actor("manager"), run.Calls[0].ID, found)
	assert.NoError(t, err)
	card := customer.Get(pagetest.PageOfChat(run)).Text()
	assert.Regexp(t, "It succeeded.*What they found: It came through late.", card)
	assert.NotRegexp(t, "For staff only|No money|timed out", card)
}

func TestAFailedMessageOutlastsAnEarlierApproval(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), keepWaiting)
	run := s.Ask(apptest.Refund("5000"))
	s.Model.Script(llmtest.Step{Status: http.StatusUnauthorized, Error: "bad key"}, llmtest.Step{Text: "It is refunded."})
	failed := s.Say("customer", run.ConversationID, "Where is my parcel?")
	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	s.Decide("manager", run.Calls[0].ID, apptest.Approve())
	tab.WaitText("It is refunded.")
	pagetest.Inspect(tab, "chat-overtaken", "The answer to your last message is missing. "+failed.Error)

	s.Model.Script(llmtest.Step{Text: "It is on its way."})
	tab.ClickText("Try again")
	tab.WaitText("It is on its way.")
	assert.NotContains(t, tab.Text("#messages"), "is missing")
	asked := lastAsked(s).Messages
	assert.Contains(t, asked[len(asked)-1].Text, "the user has asked you to try again")
	assert.Len(t, s.Shop.Ledger(), 1)
}

var staffWords = regexp.MustCompile(`(?i)\b(calls?|rules?|revision|requester|arguments|For staff only)\b`)

func TestARequesterHasAPageOfTheirOwn(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t), twoApprovals)
	run := s.Ask(apptest.Refund("5000"), llmtest.Call{Name: "close_account", Arguments: `{"why":"moving"}`})
	tab := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run))
	tab.Type("#message", "Half a thought")
	tab.ClickText("Details")
	tab.WaitText("Your request")
	assert.Equal(t, pagetest.PageOfCall(run.Calls[0]), tab.Path())
	s.Decide("manager", run.Calls[0].ID, saying(apptest.Edit(apptest.RefundOf("3000")), "One item only", 1))
	pagetest.Inspect(tab, "request-review", "Changed by manager@example.com")
	assert.Contains(t, tab.Text("#decision"), "Withdrawing this also stops “Close account”")
	assert.NotRegexp(t, staffWords, tab.Text("main"))

	tab.ClickText("Close account")
	tab.Type("#reason", "I am staying.")
	pagetest.Inspect(tab, "request-confirm", "Waiting for your confirmation.")
	tab.DoubleClick("#reject")
	tab.WaitText("Declined by you")
	assert.Contains(t, tab.Text("main"), "Your reason: I am staying.")
	tab.ClickText("Open the chat")
	tab.Wait(`document.getElementById("message")?.value === "Half a thought"`)
}

func TestWhoGetsTheRequestersPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	customer, manager := pagetest.SignedIn(t, s, "customer"), pagetest.SignedIn(t, s, "manager")

	outside := pagetest.PageOfCall(s.Propose("customer", "close_account", `{"why":"moving"}`))
	page := customer.Get(outside)
	assert.Contains(t, page.Text(), "Your request")
	assert.Equal(t, "/inbox", page.Link("back"), "there is no chat to go back to")
	assert.Contains(t, page.Body, outside+"/edit")
	assert.Equal(t, outside, customer.Post(outside+"/decision", "action", "approve").Location)
	late := customer.Post(outside+"/decision", "action", "reject", "reason", "Wait!")
	assert.Equal(t, http.StatusConflict, late.Status)
	assert.Regexp(t, "already decided.*Confirmed.", late.Text())

	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
	run := s.Say("manager", "", "Refund my own order.")
	own := pagetest.PageOfCall(run.Calls[0])
	assert.Contains(t, manager.Get(pagetest.PageOfChat(run)).Body, `href="`+own+`?from=chat"`)
	assert.Equal(t, pagetest.PageOfChat(run), manager.Get(own+"?from=chat").Link("back"))
	assert.Contains(t, manager.Get(own).Body, `id="inbox-rows"`, "staff who come from the inbox stay in it")

	director := pagetest.SignedIn(t, s, "director")
	assert.NotContains(t, director.Get(own+"?from=chat").Text(), "Your request")
	assert.Equal(t, http.StatusForbidden, director.Post(own+"/withdraw").Status)
	assert.Equal(t, http.StatusNotFound, customer.Get(own).Status)
	assert.Equal(t, http.StatusNotFound, customer.Post(own+"/withdraw").Status)
}

func TestASecondTapDoesNotConfirmTheNextRequest(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	long := strings.Repeat("It is a long story. ", 150)
	s.Model.Script(llmtest.Step{Text: long, Calls: []llmtest.Call{{Name: "close_account", Arguments: `{"which":"old"}`}}},
		llmtest.Step{Calls: []llmtest.Call{{Name: "close_account", Arguments: `{"which":"new"}`}}})
	run := s.Say("customer", "", "Close my old account.")
	tab := browser.New(t, s.URL)
	tab.Viewport(375, 667)
	tab.FreezeHolds()
	pagetest.VisitAs(t, s, tab, "customer", pagetest.PageOfChat(run))
	thumb := tab.Place(`[value="approve"]`)
	tab.Leave(func() { tab.ClickAt(thumb) })
	next := s.Continuation(run.ID).PendingApprovals()[0]
	tab.Wait(`document.querySelector("#status-` + next.ID + ` [value=approve]")?.disabled`)
	tab.ClickAt(thumb)
	assert.Equal(t, approval.Pending, s.Call(next.ID).Decision)

	// Nor does a second tap on a link to the request's page, where Confirm may open under it.
	tab.Open(pagetest.PageOfCall(next))
	thumb = tab.Place("#approve")
	tab.Wait(fmt.Sprintf(`sessionStorage.click = "[%v, %v]"`, thumb[0], thumb[1]))
	tab.Reload()
	tab.Wait(`document.getElementById("approve").disabled`)

	tab.EndHolds()
	tab.ClickText("Decline")
	tab.WaitText("Declined.")
	assert.Equal(t, []string{`{"which":"old"}`}, s.Shop.Bodies())
}

func TestARequesterEditsInTheirOwnWords(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	call := s.Ask(llmtest.Call{Name: "close_account", Arguments: `{"why":"moving"}`}).Calls[0]
	customer, edit := pagetest.SignedIn(t, s, "customer"), pagetest.PageOfCall(call)+"/edit"
	own := func(page pagetest.Reply, words string) pagetest.Reply {
		t.Helper()
		assert.Contains(t, page.Text(), words)
		assert.NotRegexp(t, staffWords, page.Text())
		assert.NotContains(t, page.Body, `id="inbox-rows"`)
		return page
	}
	own(customer.Post(edit, "step", "open"), "Change your request")
	own(customer.Post(edit, "step", "preview", "arg.why", "moving"), "Nothing has been changed.")

	director := s.Actor("director")
	require.NoError(t, s.Engine.Stop(t.Context(), director, approval.StopTool, "close_account", "Maintenance"))
	own(customer.Post(edit, "step", "preview", "arg.why", "bored"), "This cannot be done just now.")
	require.NoError(t, s.Engine.Lift(t.Context(), director, approval.StopTool, "close_account"))

	preview := own(customer.Post(edit, "step", "preview", "arg.why", "bored"), "Check your change")
	confirm := []string{"step", "approve", "arg.why", "bored", "previewed", preview.Hidden("previewed")}
	own(customer.Follow(customer.Post(edit, confirm...)), "Changed by you")
	own(customer.Post(edit, confirm...), "This request can no longer be edited.")
	s.Finished(call.ID)
	assert.Equal(t, []string{`{"why":"bored"}`}, s.Shop.Bodies())
}

func TestACardSaysOnceThatAnApprovedCallDidNotRun(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), twoApprovals)
	run := s.Ask(apptest.Refund("5000"), apptest.Refund("6000"))
	s.Decide("manager", run.Calls[0].ID, apptest.Approve())
	s.Decide("director", run.Calls[0].ID, apptest.Approve())
	s.Reload(`rules: [{name: closed, tools: [issue_refund], then: block, reason: Refunds are closed.}]`)
	s.Decide("manager", run.Calls[1].ID, apptest.Reject("No."))
	s.Continuation(run.ID)
	card := pagetest.WindowOf(t, s, "customer", pagetest.PageOfChat(run)).Text(".status-card")
	assert.Equal(t, 1, strings.Count(card, "did not run"), card)
	assert.Contains(t, card, "It is no longer allowed. Reason: Refunds are closed.")
}
