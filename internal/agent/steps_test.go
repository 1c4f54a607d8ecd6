package agent_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

func TestTheStepLimitCountsAcrossAPause(t *testing.T) {
	s := start(oneWorld(t), support("max_steps: 3"))
	s.Model.Script(calling(lookup()), calling(apptest.Refund("5000")), calling(apptest.Refund("10")))
	run := s.Say("customer", "", "Please help.")
	s.Decide("manager", run.PendingApprovals()[0].ID, apptest.Approve())

	next := s.Continuation(run.ID)
	assert.Equal(t, approval.RunFailed, next.Status)
	assert.Contains(t, next.Error, "max_steps")
	assert.Equal(t, []string{"", "", "none"}, sent(s.Model, choice))
	assert.Equal(t, []string{lookup().Arguments, apptest.RefundOf("5000")}, s.Shop.Bodies())

	assert.Equal(t, approval.RunCompleted, s.Say("customer", run.ConversationID, "And now?").Status)
	assert.Len(t, lastRequest(s.Model).Results(), 3)
}

func TestTheLastStepMayAnswer(t *testing.T) {
	s := start(oneWorld(t), support("max_steps: 2"))
	assert.Equal(t, approval.RunCompleted, s.Ask(lookup()).Status)
	assert.Equal(t, []string{"", "none"}, sent(s.Model, choice))
}

func TestAStepWithTooManyCallsProposesNone(t *testing.T) {
	s := start(oneWorld(t))
	full := slices.Repeat([]llmtest.Call{apptest.Refund("5000")}, approval.MaxCallsInStep)
	run := s.Ask(append(full, lookup())...)
	assert.Equal(t, approval.RunFailed, run.Status)
	assert.Contains(t, run.Error, "the limit is 64")
	assert.Empty(t, run.Calls)

	s.Model.Script(calling(full...))
	assert.Len(t, s.Say("customer", run.ConversationID, "Fewer, please.").PendingApprovals(), approval.MaxCallsInStep)
	assert.Empty(t, lastRequest(s.Model).Results())
	assert.Empty(t, s.Shop.Ledger())
}

func TestAContinuationPausesAgainAndReplaysBothSteps(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w, support("tool_choice: required"))
		s.Model.Script(
			llmtest.Step{Reasoning: "One.", Calls: []llmtest.Call{apptest.Refund("5000")}},
			llmtest.Step{Reasoning: "Two.", Calls: []llmtest.Call{apptest.Refund("6000")}},
		)
		first := s.Say("customer", "", "Refund both.")
		s.Decide("manager", first.Calls[0].ID, apptest.Approve())
		second := s.Continuation(first.ID)
		require.Equal(t, approval.RunPaused, second.Status)
		require.Len(t, second.PendingApprovals(), 1)

		s.Decide("manager", second.PendingApprovals()[0].ID, apptest.Approve())
		assert.Equal(t, "Done.", s.Continuation(second.ID).Text)
		assert.Equal(t, []string{"required", "", ""}, sent(s.Model, choice))
		assert.Equal(t, []string{"One.", "Two."}, reasonings(lastRequest(s.Model)))
		assert.Equal(t, []string{apptest.RefundOf("5000"), apptest.RefundOf("6000")}, s.Shop.Bodies())
	})
}

func TestAChatThatGoesOnDuringAPauseStaysValid(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w, support("on_new_message: keep"))
		run, callID := pauseAfterThinking(t, s)
		s.Model.Script(llmtest.Step{Reasoning: "No news.", Text: "Not yet."})
		assert.Equal(t, "Not yet.", s.Say("customer", run.ConversationID, "Any news?").Text)

		s.Decide("manager", callID, apptest.Approve())
		assert.Equal(t, "Done.", s.Continuation(run.ID).Text)
		assert.Contains(t, lastRequest(s.Model).Last().Text, "issue_refund done")
		assert.Equal(t, append(thoughts(), "", "No news."), reasonings(lastRequest(s.Model)))
	})
}

func TestSilenceAfterACallCompletesTheRun(t *testing.T) {
	s := start(oneWorld(t))
	s.Model.Script(calling(lookup()), llmtest.Step{})
	run := s.Say("customer", "", "Look.")
	assert.Equal(t, approval.RunCompleted, run.Status)
	assert.Empty(t, run.Text)
	assert.Equal(t, "Done.", s.Say("customer", run.ConversationID, "Well?").Text)
}

func TestAToolIsCalledUnderANameThatProvidersAccept(t *testing.T) {
	name := "shop" + strings.Repeat("_very", 15) + "_long"
	s := start(oneWorld(t), "tools: {"+name+`: {parameters: {type: object}, http: {url: "${SHOP_URL}/long"}}}`, support("tools: ["+name+"]"))
	run := s.Ask(llmtest.Call{Name: llm.ToolName(name)})
	assert.NotContains(t, lastRequest(s.Model).Tools, name)
	require.Len(t, run.PendingApprovals(), 1)
	assert.Equal(t, name, run.Calls[0].Tool)
}
