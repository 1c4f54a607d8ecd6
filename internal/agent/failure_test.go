package agent_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
)

// outage fails all the attempts at one response.
func outage() []llmtest.Step {
	return slices.Repeat([]llmtest.Step{{Status: 503, RetryAfter: "0.001"}}, 3)
}

// withSpare adds a second provider of another kind, and returns its overlay.
func withSpare(t *testing.T, w *apptest.World) (*llmtest.Server, string) {
	kinds := llmtest.Kinds()
	kind := kinds[(slices.Index(kinds, config.ProviderKind(w.Env["MODEL_KIND"]))+1)%len(kinds)]
	spare := llmtest.New(t, kind)
	return spare, `providers: {spare: {kind: ` + string(kind) + `, base_url: "` + spare.URL() + `", api_key: spare-key}}`
}

func TestAModelFailureAfterTheToolRanRepeatsOnlyTheRequest(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w, support("models: [main/first, main/second]"))
		run := s.Ask(apptest.Refund("5000"))
		s.Model.Script(outage()...)
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())

		failed := s.Continuation(run.ID)
		require.Equal(t, approval.RunFailed, failed.Status)
		assert.Contains(t, failed.Error, "unavailable")
		assert.Equal(t, approval.Succeeded, s.Call(run.Calls[0].ID).Outcome)
		logged := s.History(run.Calls[0].ID)

		_, err := s.Conversations.Retry(t.Context(), s.Actor("customer"), failed.ID)
		require.NoError(t, err)
		done := s.Await(failed.ID)
		assert.Equal(t, approval.RunCompleted, done.Status)
		assert.Equal(t, "Done.", done.Text)
		assert.Empty(t, done.Error)
		assert.Equal(t, slices.Repeat([]string{"first"}, 5), sent(s.Model, modelName))
		assert.Equal(t, []string{"issue_refund done"}, lastRequest(s.Model).Results())
		assert.Len(t, s.Shop.Ledger(), 1)
		assert.Equal(t, logged, s.History(run.Calls[0].ID))
	})
}

func TestACutOffCallIsNeverProposed(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		cut := llmtest.Step{Text: "Refunding now.", Calls: []llmtest.Call{lookup(), apptest.Refund("150")}, CutOff: true}
		s.Model.Script(cut, cut, cut)
		run := s.Say("customer", "", "Refund me.")
		assert.Equal(t, approval.RunFailed, run.Status)
		assert.Contains(t, run.Error, "cut off")
		assert.Empty(t, run.Calls)
		assert.Empty(t, run.Text)
		assert.Empty(t, s.DB.Hub.DraftOf(run.ConversationID))
		assert.Empty(t, s.Shop.Ledger())
		assert.False(t, slices.ContainsFunc(s.Events(), func(e approval.Event) bool { return e.Call != nil }))

		s.Model.Script(cut, calling(apptest.Refund("150")))
		assert.Equal(t, approval.RunCompleted, s.Say("customer", run.ConversationID, "Try again.").Status)
		assert.Equal(t, []string{apptest.RefundOf("150")}, s.Shop.Bodies())
	})
}

func TestAFailedRunNamesTheCauseAndNothingRuns(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		calls := []llmtest.Call{apptest.Refund("150")}
		for cause, step := range map[string]llmtest.Step{
			"API key":      {Status: 401, Error: "Bad key test-key."},
			"quota":        {Status: 429, Error: "insufficient_quota"},
			"too long":     {Status: 400, Error: "The maximum context length is 8192 tokens."},
			"truncated":    {Calls: calls, Truncated: true},
			"refused":      {Calls: calls, Refusal: true},
			"empty answer": {},
			"not allow":    {Status: 403},
			"not found":    {Status: 404},
			"as invalid":   {Status: 400, Error: "Unknown field colour."},
		} {
			s.Model.Script(step)
			run := s.Say("customer", "", "Refund me.")
			assert.Equal(t, approval.RunFailed, run.Status, cause)
			assert.Contains(t, run.Error, cause)
			assert.NotContains(t, run.Error, "test-key")
		}
		assert.Len(t, s.Model.Requests(), 9, "none of these is worth another attempt")

		s.Model.Script(slices.Repeat([]llmtest.Step{{Status: 429, RetryAfter: "0.001"}}, 3)...)
		assert.Contains(t, s.Say("customer", "", "Refund me.").Error, "rate limit")
		assert.Len(t, s.Model.Requests(), 12)
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestAFallbackKeepsItsTurnAndTheNextMessageGoesToTheFirstModel(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		spare, provider := withSpare(t, w)
		s := start(w, provider, support("models: [main/first, spare/vendor/second], options: {temperature: 0.25}"))
		s.Model.Script(outage()...)
		spare.Script(llmtest.Step{Reasoning: "A large one.", Calls: []llmtest.Call{apptest.Refund("5000")}})
		run := s.Say("customer", "", "Refund me.")
		require.Equal(t, approval.RunPaused, run.Status)
		assert.Equal(t, "spare/vendor/second", run.Model)
		assert.Contains(t, string(lastRequest(spare).Body), `"temperature":0.25`)

		s.Restart()
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		assert.Equal(t, "spare/vendor/second", s.Continuation(run.ID).Model)
		assert.Len(t, s.Model.Requests(), 3)
		assert.Equal(t, []string{"vendor/second", "vendor/second"}, sent(spare, modelName))
		assert.Equal(t, []string{"A large one."}, reasonings(lastRequest(spare)))

		assert.Equal(t, "main/first", s.Say("customer", run.ConversationID, "Thanks.").Model)
		assert.Equal(t, []string{"", ""}, reasonings(lastRequest(s.Model)))
		assert.Equal(t, []string{"issue_refund done"}, lastRequest(s.Model).Results())
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

func TestOnlyTheFirstStepFallsBack(t *testing.T) {
	s := start(oneWorld(t), support("models: [main/first, main/second]"))
	s.Model.Script(calling(lookup()), llmtest.Step{Status: 401})
	assert.Equal(t, approval.RunFailed, s.Say("customer", "", "Look.").Status)
	assert.Equal(t, []string{"first", "first"}, sent(s.Model, modelName))

	s.Model.Script(llmtest.Step{Status: 401}, llmtest.Step{Status: 402})
	assert.Contains(t, s.Say("customer", "", "Hello.").Error, "quota")
	assert.Equal(t, []string{"first", "second"}, sent(s.Model, modelName)[2:])
}

func TestAnEmptyFirstAnswerFallsBack(t *testing.T) {
	s := start(oneWorld(t), support("models: [main/first, main/second]"))
	s.Model.Script(llmtest.Step{Text: " \n"})
	run := s.Say("customer", "", "Hello.")
	assert.Equal(t, approval.RunCompleted, run.Status)
	assert.Equal(t, "main/second", run.Model)
}

func TestASlowModelAndOneThatIsDownEachNameTheCause(t *testing.T) {
	s := start(oneWorld(t), "providers: {main: {timeout: 100ms}}")
	s.Model.Respond(func(llmtest.Request) llmtest.Step {
		return llmtest.Step{Text: "One moment.", Wait: make(chan struct{})}
	})
	run := s.Say("customer", "", "Hello.")
	assert.Contains(t, run.Error, "timeout")
	assert.Empty(t, s.DB.Hub.DraftOf(run.ConversationID))

	down := httptest.NewServer(http.HandlerFunc(apptest.Drop))
	t.Cleanup(down.Close)
	s.Restart(`providers: {main: {timeout: 1m, base_url: "` + down.URL + `"}}`)
	assert.Contains(t, s.Say("customer", run.ConversationID, "Hello?").Error, "unreachable")
}

func TestAnAgentThatLostItsModelsStillRunsWhatWasApproved(t *testing.T) {
	s := start(oneWorld(t))
	run := s.Ask(apptest.Refund("5000"))
	s.Restart(support("models: null, instructions: null"))
	s.Decide("manager", run.Calls[0].ID, apptest.Approve())
	assert.Contains(t, s.Continuation(run.ID).Error, "no longer configured with a model")
	assert.Len(t, s.Shop.Ledger(), 1)
}

func TestAResponseThatAShutdownCutsOffIsAskedForAgain(t *testing.T) {
	s := start(oneWorld(t))
	s.Model.Script(calling(apptest.Refund("150")), llmtest.Step{Text: "Half an answer.", Wait: make(chan struct{})})
	run := s.Send("customer", "", "Refund me.")
	apptest.Eventually(t, "the first word has arrived", func() bool { return s.DB.Hub.DraftOf(run.ConversationID) == "Half" })

	s.Restart()
	assert.Equal(t, "Done.", s.Await(run.ID).Text)
	assert.Len(t, s.Shop.Ledger(), 1)
}
