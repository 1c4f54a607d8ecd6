package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/llm/llmtest"
)

func (d door) guestNamed(id string) apptest.Client {
	return d.Guest(d.as("app"), apptest.NewChatSession{Agent: "support", OnBehalfOf: id})
}

func TestTheLogTellsAGuestFromAColleagueAndTakesNoTextOfTheirs(t *testing.T) {
	d := newDoor(t)
	no(d.as("app").StartChatSession(t.Context(), apptest.NewChatSession{Agent: "support", OnBehalfOf: approval.CommandLine}))(t, approval.BadRequest)
	guest := d.guestNamed(apptest.Email("director"))
	d.Model.Script(llmtest.Step{Calls: []llmtest.Call{{Name: "close_account"}, apptest.Refund("5000")}})
	run := ok(guest.Waiting().Send(t.Context(), apptest.NewRun{Message: "Close it."}))(t)
	before := len(d.Events())

	ok(guest.Decide(t.Context(), run.Calls[0].ID, apptest.Approve()))(t)
	do(t, guest, "POST /calls/"+run.Calls[1].ID+"/comments", `{"text":"Please."}`)
	no(guest.Decide(t.Context(), run.Calls[1].ID, apptest.Approve()))(t, approval.Forbidden)
	no(guest.Decide(t.Context(), "any-words", apptest.Approve()))(t, approval.NotFound)
	no(guest.Resume(t.Context(), "any-words", approveAll()))(t, approval.NotFound)
	ok(guest.Dismiss(t.Context(), run.ID))(t)

	var logged []approval.EventType
	for _, e := range d.Events()[before:] {
		logged = append(logged, e.Type)
		assert.Contains(t, e.Detail, "In a chat session", e.Type)
	}
	assert.Equal(t, []approval.EventType{
		approval.EventReviewed, approval.EventCommented, approval.EventRefused, approval.EventWithdrawn, approval.EventWithdrawn,
	}, logged)
}

func TestASessionThatEndsDuringAWaitHearsOnlyThatItsMessageArrived(t *testing.T) {
	d := newDoor(t)
	guest, release := d.guestNamed("u1"), d.holding("Said afterwards.")
	answered := make(chan approval.Run)
	go func() {
		run, err := guest.Waiting().Send(t.Context(), apptest.NewRun{Message: "Hello."})
		assert.NoError(t, err)
		answered <- run
	}()
	apptest.Eventually(t, "the model is asked", func() bool { return len(d.Model.Requests()) == 1 })
	d.Advance(time.Hour)
	release()
	run := <-answered
	assert.Equal(t, approval.RunRunning, run.Status)
	assert.Empty(t, run.Text)
}

func TestASessionIsForOneAgentWhileThatHasModels(t *testing.T) {
	d := newDoor(t, `agents: {sales: {models: [main/scripted]}}`)
	support, sales := d.guestNamed("u1"), d.Guest(d.as("app"), apptest.NewChatSession{Agent: "sales", OnBehalfOf: "u1"})
	for _, guest := range []apptest.Client{support, sales} {
		d.Model.Script(llmtest.Step{Text: "Hello."})
		ok(guest.Waiting().WithKey("1").Send(t.Context(), apptest.NewRun{Message: "Hello."}))(t)
	}
	d.Reload(`agents: {sales: {models: null}}`)
	no(sales.Calls(t.Context(), nil))(t, approval.Unauthenticated)
	ok(support.Calls(t.Context(), nil))(t)
}
