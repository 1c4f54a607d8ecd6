package agent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/conversation"
	"countersign/internal/llm/llmtest"
)

func TestAForcedChoiceHoldsOnlyForTheFirstStepAfterAMessage(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w, support("tool_choice: required"))
		run := s.Ask(lookup())
		assert.Equal(t, approval.RunCompleted, run.Status)
		assert.Equal(t, "Done.", run.Text)
		assert.False(t, run.ChoiceIgnored)
		assert.Equal(t, []string{"required", ""}, sent(s.Model, choice))

		s.Model.Script(calling(apptest.Refund("5000")))
		run, err := s.Conversations.Send(t.Context(), s.Actor("customer"), conversation.Message{
			ConversationID: run.ConversationID, Text: "Refund it.",
			ToolChoice: approval.ToolChoice{Mode: approval.ChoiceTool, Tool: "issue_refund"},
		})
		require.NoError(t, err)
		s.Decide("manager", s.Await(run.ID).Calls[0].ID, apptest.Approve())
		assert.Equal(t, "Done.", s.Continuation(run.ID).Text)
		assert.Equal(t, []string{"required", "", "issue_refund", ""}, sent(s.Model, choice))
		assert.Equal(t, []string{lookup().Arguments, apptest.RefundOf("5000")}, s.Shop.Bodies())
	})
}

func TestARefusedAndThenIgnoredChoiceIsRecorded(t *testing.T) {
	s := start(oneWorld(t), support("tool_choice: {tool: lookup_order}"))
	s.Model.Script(llmtest.Step{Status: 400, Error: "This tool_choice is not supported."})
	run := s.Say("customer", "", "Hello.")
	assert.Equal(t, approval.RunCompleted, run.Status)
	assert.True(t, run.ChoiceIgnored)
	assert.Equal(t, []string{"lookup_order", ""}, sent(s.Model, choice))
}

func TestNoneIsSentOnEveryStepAndEnforced(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w, support("tool_choice: none"))
		run := s.Ask(lookup())
		assert.Equal(t, approval.RunCompleted, run.Status)
		assert.Equal(t, []string{"none", "none"}, sent(s.Model, choice))
		assert.Equal(t, approval.Blocked, run.Calls[0].Decision)
		assert.Empty(t, s.Shop.Ledger())
	})
}

func TestAutoHoldsThroughAPauseAndNoChoiceIsSentUnlessItCanApply(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		s.Ask(lookup())
		assert.Equal(t, []string{"", ""}, sent(s.Model, choice))

		s.Restart(support("tool_choice: auto"))
		run := s.Ask(apptest.Refund("5000"))
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		s.Continuation(run.ID)
		assert.Equal(t, []string{"auto", "auto"}, sent(s.Model, choice)[2:])

		s.Restart(support("tool_choice: required, tools: []"))
		run = s.Say("customer", run.ConversationID, "Hello.")
		assert.Equal(t, approval.RunCompleted, run.Status)
		assert.False(t, run.ChoiceIgnored)
		assert.Empty(t, lastRequest(s.Model).Tools)
		assert.Empty(t, lastRequest(s.Model).Choice)
	})
}

func TestAChosenToolThatIsGoneIsNotForced(t *testing.T) {
	s := start(oneWorld(t))
	s.Model.Script(llmtest.Step{Status: 401})
	run, err := s.Conversations.Send(t.Context(), s.Actor("customer"), conversation.Message{
		Agent: "support", Text: "Look.", ToolChoice: approval.ToolChoice{Mode: approval.ChoiceTool, Tool: "lookup_order"},
	})
	require.NoError(t, err)
	require.Equal(t, approval.RunFailed, s.Await(run.ID).Status)

	s.Restart(support("tools: [issue_refund]"))
	_, err = s.Conversations.Retry(t.Context(), s.Actor("customer"), run.ID)
	require.NoError(t, err)
	run = s.Await(run.ID)
	assert.Equal(t, approval.RunCompleted, run.Status)
	assert.True(t, run.ChoiceIgnored)
}
