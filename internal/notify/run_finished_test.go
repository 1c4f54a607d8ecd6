package notify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/conversation"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

// slowStep is a response that does not end while the test lasts.
func slowStep(t *testing.T) llmtest.Step {
	return llmtest.Step{Text: "One moment.", Wait: t.Context().Done()}
}

// finishedRuns returns the runs that the receiver has heard of since the last take.
func (f fixture) finishedRuns(t *testing.T, hook *endpoint) (runs []approval.Run) {
	t.Helper()
	f.settle()
	for _, p := range hook.take() {
		var run approval.Run
		p.decode(t, "run.finished", &run)
		runs = append(runs, run)
	}
	return runs
}

func TestRunFinishedCarriesTheRunAsItsRequesterSeesIt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		hook := newEndpoint(t, http.StatusOK)
		f := start(t, db, withFacts, eventsConfig(hook.URL, "run.finished"))
		serveFacts(f)
		result := strings.Repeat("x", 5000)
		f.Shop.Handle("issue_refund", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, result) })
		f.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("10"), apptest.Refund("5000")}})
		sent, err := f.Conversations.Send(t.Context(), f.Actor("app"), conversation.Message{Agent: "support", Text: "Help.", OnBehalfOf: "c-17"})
		require.NoError(t, err)
		paused := f.Await(sent.ID)
		assert.Empty(t, f.finishedRuns(t, hook), "a pause is no finish")

		edit := apptest.Edit(apptest.RefundOf("500.10"))
		edit.Note = "staff only"
		f.Decide("director", paused.Calls[1].ID, edit)
		want, err := f.Inbox.Run(t.Context(), f.Actor("app"), f.Continuation(paused.ID).ID)
		require.NoError(t, err)
		require.Len(t, want.Calls, 1, "the allowed call is the first run's")
		want.Calls[0].Result, want.Calls[0].ResultSHA256 = result[:4096], approval.Hash(result)
		wantJSON, err := json.Marshal(want)
		require.NoError(t, err)
		f.settle()
		require.Len(t, hook.all(), 1)
		var got json.RawMessage
		hook.all()[0].decode(t, "run.finished", &got)
		assert.JSONEq(t, string(wantJSON), string(got))
		assert.NotRegexp(t, "staff only|calls_omitted", string(hook.all()[0].Body))
		run := f.finishedRuns(t, hook)[0]
		assert.Equal(t, []string{"c-17", apptest.Email("app"), paused.ConversationID, "Done."}, []string{run.Requester, run.Via, run.ConversationID, run.Text})

		f.Say("customer", "", "Hello.")
		f.settle()
		assert.Contains(t, string(hook.all()[0].Body), `"via":null`)
	})
}

func TestEachFinishOfARunIsDeliveredAsItWas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		hook := newEndpoint(t, http.StatusBadGateway)
		f := start(t, db, eventsConfig(hook.URL, "run.finished"))
		f.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("10")}}, llmtest.Step{Status: http.StatusUnauthorized})
		failed := f.Say("customer", "", "Help.")
		require.Equal(t, approval.RunFailed, failed.Status)
		f.settle()
		refused := hook.take()[0]

		_, err := f.Engine.Correct(t.Context(), f.Actor("manager"), failed.Calls[0].ID, apptest.Found(approval.Failed, "Sent back."))
		require.NoError(t, err)
		hook.status.Store(http.StatusOK)
		_, err = f.Conversations.Retry(t.Context(), f.Actor("customer"), failed.ID)
		require.NoError(t, err)
		f.Await(failed.ID)
		f.settle()
		f.runNow(`kind = 'run_webhook'`)
		f.settle()

		posts := hook.all()
		runs := f.finishedRuns(t, hook)
		require.Len(t, runs, 2)
		assert.Equal(t, approval.RunCompleted, runs[0].Status)
		assert.Equal(t, approval.Failed, runs[0].Calls[0].Outcome)
		assert.NotEqual(t, refused.Header.Get("webhook-id"), posts[0].Header.Get("webhook-id"))
		assert.Equal(t, failed.Error, runs[1].Error)
		assert.Equal(t, approval.Succeeded, runs[1].Calls[0].Outcome)
		assert.Equal(t, refused.Header.Get("webhook-id"), posts[1].Header.Get("webhook-id"))
		assert.Equal(t, refused.Body, posts[1].Body)
	})
}

func TestRunFinishedIsSentHoweverARunEnds(t *testing.T) {
	endings := map[string]func(t *testing.T, f fixture) (want []string){
		"a rejection without a reason": func(_ *testing.T, f fixture) []string {
			paused := f.Ask(apptest.Refund("5000"))
			f.Decide("manager", paused.Calls[0].ID, apptest.Reject(""))
			return []string{f.Continuation(paused.ID).ID + " completed"}
		},
		"an expiry": func(t *testing.T, f fixture) []string {
			paused := f.Ask(apptest.Refund("5000"))
			f.Advance(24 * time.Hour)
			require.NoError(t, f.Engine.Expire(t.Context(), paused.Calls[0].ID))
			return []string{f.Continuation(paused.ID).ID + " completed"}
		},
		"a message that dismisses a pause": func(_ *testing.T, f fixture) []string {
			dismissed := f.Ask(apptest.Refund("5000"))
			return []string{f.Say("customer", dismissed.ConversationID, "Never mind.").ID + " completed"}
		},
		"a cancellation": func(t *testing.T, f fixture) []string {
			f.Model.Script(slowStep(t))
			run, err := f.Conversations.Cancel(t.Context(), f.Actor("customer"), f.Send("customer", "", "Hello.").ID)
			require.NoError(t, err)
			return []string{run.ID + " failed"}
		},
		"a budget that ran out": func(_ *testing.T, f fixture) []string {
			f.Reload("limits: {runs_per_requester: 1}", "agents: {support: {budget: {daily: 0.01}}}",
				"providers: {main: {prices: {scripted: {input: 1000, output: 2000}}}}")
			release := make(chan struct{})
			f.Model.Script(llmtest.Step{Text: "One moment.", Wait: release})
			first, second := f.Send("customer", "", "First."), f.Send("customer", "", "Second.")
			close(release)
			return []string{first.ID + " completed", f.Await(second.ID).ID + " failed"}
		},
		"a restore": func(t *testing.T, f fixture) []string {
			f.Model.Script(slowStep(t))
			run := f.Send("customer", "", "Hello.")
			require.NoError(t, f.DB.Tx(t.Context(), func(tx *store.Tx) error { return tx.SetRestoreState(t.Context(), store.RestoreNeeded) }))
			f.Restart()
			return []string{run.ID + " failed"}
		},
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hook := newEndpoint(t, http.StatusOK)
			f := start(t, dbtest.SQLite(t), eventsConfig(hook.URL, "run.finished"))
			want := end(t, f)
			var got []string
			for _, run := range f.finishedRuns(t, hook) {
				got = append(got, run.ID+" "+string(run.Status))
			}
			assert.ElementsMatch(t, want, got)
		})
	}
}

func TestALargeRunSaysHowManyCallsItLeavesOut(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t, http.StatusOK)
	f := start(t, dbtest.SQLite(t), eventsConfig(hook.URL, "run.finished"))
	var calls []llmtest.Call
	for i := range 7 { // each takes over 200 KB, with its original arguments
		calls = append(calls, llmtest.Call{Name: "lookup_order", Arguments: fmt.Sprintf(`{"order":"%d%s"}`, i, strings.Repeat("x", 100_000))})
	}
	whole := f.Ask(calls...)
	f.settle()
	var body struct {
		CallsOmitted int `json:"calls_omitted"`
		Data         approval.Run
	}
	require.NoError(t, json.Unmarshal(hook.all()[0].Body, &body))
	require.Len(t, body.Data.Calls, 5)
	assert.Equal(t, whole.Calls[0].ID, body.Data.Calls[0].ID)
	assert.Equal(t, 2, body.CallsOmitted)
}

func TestNothingIsKeptOrSentOfAnErasedRun(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		hook := newEndpoint(t, http.StatusBadGateway)
		f := start(t, db, eventsConfig(hook.URL, "run.finished"))
		f.Model.Script(llmtest.Step{Text: "A private answer."})
		f.Say("customer", "", "Hello.")
		f.settle()
		assert.NotRegexp(t, "private|customer", string(f.failed()[0].Args))

		_, err := f.Audit.Erase(t.Context(), apptest.Email("customer"))
		require.NoError(t, err)
		assert.Empty(t, column[string](f, `SELECT id FROM run_finishes`))
		assertRetrySays(f, "Its run was erased")
		hook.take()
		f.runNow(`kind = 'run_webhook'`)
		assert.Empty(t, f.finishedRuns(t, hook))
		assert.Empty(t, f.failed())
	})
}

func TestOldFinishesAreForgotten(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		f := start(t, db, eventsConfig(newEndpoint(t, http.StatusOK).URL, "run.finished"))
		var ids []string
		for range 3 {
			f.Advance(20 * 24 * time.Hour)
			ids = append(ids, f.Say("customer", "", "Hello.").ID)
			f.settle()
		}
		assert.ElementsMatch(t, ids[1:], column[string](f, `SELECT run_id FROM run_finishes`))
	})
}
