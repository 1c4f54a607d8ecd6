package agent_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

// pauseAfterThinking leaves a run paused on its second reasoned step.
func pauseAfterThinking(t *testing.T, s *apptest.Stack) (run approval.Run, callID string) {
	s.Model.Script(
		llmtest.Step{Reasoning: "First <look>.", Calls: []llmtest.Call{lookup()}},
		llmtest.Step{Reasoning: "Then \x00 pay.", Text: "Refunding.", Calls: []llmtest.Call{apptest.Refund("5000.10")}},
	)
	run = s.Say("customer", "", "Refund me.")
	require.Equal(t, approval.RunPaused, run.Status, run.Error)
	return run, run.PendingApprovals()[0].ID
}

func thoughts() []string { return []string{"First <look>.", "Then \x00 pay."} }

func TestSignedReasoningSurvivesARestartAndAnEdit(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		run, callID := pauseAfterThinking(t, s)
		assert.Equal(t, approval.Usage{InputTokens: 2 * llmtest.InputTokens, OutputTokens: 2 * llmtest.OutputTokens}, run.Usage)
		s.Restart()
		s.Decide("manager", callID, apptest.Edit(apptest.RefundOf("1800.50")))
		assert.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)

		req := lastRequest(s.Model)
		assert.Len(t, s.Model.Requests(), 3)
		assert.Equal(t, thoughts(), reasonings(req))
		assert.Equal(t, apptest.RefundOf("5000.10"), req.Messages[3].Calls[0].Arguments, "the model's own message is never rewritten")
		assert.Contains(t, req.Last().Text, "1800.50")
		assert.Equal(t, []string{lookup().Arguments, apptest.RefundOf("1800.50")}, s.Shop.Bodies())
	})
}

func TestCallsWithOneProviderIDOrNoneAreDecidedApart(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		same, none := apptest.Refund("5000"), apptest.Refund("6000")
		same.ID, none.NoID = "same", true
		conversation := ""
		for i, call := range []llmtest.Call{same, none, same} {
			s.Model.Script(calling(call, call))
			run := s.Say("customer", conversation, "Refund me twice.")
			conversation = run.ConversationID
			require.Len(t, run.PendingApprovals(), 2)
			first, second := run.Calls[0].ID, run.Calls[1].ID

			s.Decide("manager", second, apptest.Approve())
			assert.Equal(t, approval.Pending, s.Call(first).Decision)
			assert.Len(t, s.Shop.Ledger(), i)

			s.Decide("manager", first, apptest.Reject("Once is enough."))
			assert.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)
			require.Len(t, s.Shop.Ledger(), i+1)
			assert.Equal(t, second, s.Shop.Ledger()[i].Key)
			results := lastRequest(s.Model).Results()[2*i:]
			assert.Contains(t, results[0], "Once is enough.")
			assert.Equal(t, "issue_refund done", results[1])
		}
	})
}

func TestAPauseKeepsItsSetupAndTheNextMessageTakesTheNewOne(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		run, callID := pauseAfterThinking(t, s)
		before := lastRequest(s.Model)
		s.Restart(support("instructions: Be brief., tools: [issue_refund]"))
		s.Decide("manager", callID, apptest.Approve())
		assert.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)
		resumed := lastRequest(s.Model)
		assert.Equal(t, before.Instructions, resumed.Instructions)
		assert.Equal(t, before.Tools, resumed.Tools)
		assert.Equal(t, thoughts(), reasonings(resumed))

		assert.Equal(t, approval.RunCompleted, s.Say("customer", run.ConversationID, "Thanks.").Status)
		next := lastRequest(s.Model)
		assert.Equal(t, "Be brief.", next.Instructions)
		assert.Equal(t, []string{"issue_refund"}, next.Tools)
		assert.Equal(t, []string{"", "", ""}, reasonings(next))
		assert.Equal(t, []string{"lookup_order done", "issue_refund done"}, next.Results())
	})
}

func TestAToolRemovedDuringAPauseIsStillDeclaredButDoesNotRun(t *testing.T) {
	s := start(oneWorld(t))
	run := s.Ask(apptest.Refund("5000"))
	s.Restart(support("tools: [issue_refund]"))
	s.Model.Script(calling(lookup()))
	s.Decide("manager", run.Calls[0].ID, apptest.Approve())
	next := s.Continuation(run.ID)
	assert.Equal(t, approval.RunCompleted, next.Status)
	assert.Contains(t, lastRequest(s.Model).Tools, "lookup_order")
	assert.Equal(t, approval.Invalid, next.Calls[len(next.Calls)-1].Decision)
	assert.Equal(t, []string{apptest.RefundOf("5000")}, s.Shop.Bodies())
}

func TestAPauseWhoseModelIsGoneContinuesOnTheAgentsFirst(t *testing.T) {
	w := oneWorld(t)
	spare, provider := withSpare(t, w)
	s := start(w)
	run, callID := pauseAfterThinking(t, s)
	s.Restart(provider, support("models: [spare/new, main/other]"))
	s.Decide("manager", callID, apptest.Approve())

	next := s.Continuation(run.ID)
	assert.Equal(t, approval.RunCompleted, next.Status)
	assert.Equal(t, "spare/new", next.Model)
	assert.Equal(t, []string{"", ""}, reasonings(lastRequest(spare)))
	assert.Equal(t, []string{"lookup_order done", "issue_refund done"}, lastRequest(spare).Results())
	assert.Len(t, s.Model.Requests(), 2)
}

func TestConversationsSurviveTheirProviderChangingKind(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		spare, provider := withSpare(t, w)
		s := start(w)
		chat := s.Say("customer", "", "Hello.")
		run, callID := pauseAfterThinking(t, s)
		s.Restart(strings.Replace(provider, "spare:", "main:", 1))
		s.Decide("manager", callID, apptest.Approve())

		assert.Equal(t, approval.RunCompleted, s.Continuation(run.ID).Status)
		assert.Equal(t, []string{"", ""}, reasonings(lastRequest(spare)))
		assert.Equal(t, []string{"lookup_order done", "issue_refund done"}, lastRequest(spare).Results())

		assert.Equal(t, approval.RunCompleted, s.Say("customer", chat.ConversationID, "Still there?").Status)
		require.Len(t, lastRequest(spare).Messages, 3)
		assert.Equal(t, "Done.", lastRequest(spare).Messages[1].Text)
	})
}

func TestBytesThatADatabaseRefusesDoNotStopARun(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		s.Model.Script(llmtest.Step{Raw: `data: {"choices":[{"finish_reason":"tool_calls","delta":{"content":"a\u0000","tool_calls":[` +
			`{"id":"\u0000","function":{"name":"look\u0000","arguments":"\u0000"},"extra_content":"` + "\xff" + `"}]}}]}` + "\n\n"})
		run := s.Say("customer", "", "Hello.")
		assert.Equal(t, approval.RunCompleted, run.Status)
		assert.Equal(t, approval.Invalid, run.Calls[0].Decision)
		assert.Empty(t, s.Shop.Ledger())
	})
}
