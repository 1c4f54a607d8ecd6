package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/conversation"
	"countersign/internal/llm/llmtest"
)

const keep = "agents: {support: {on_new_message: keep}}"

func TestDismissal(t *testing.T) {
	for name, button := range map[string]bool{"by the requester": true, "by a new message": false} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
				run := s.Ask(lookup(), apptest.Refund("5000"))
				if button {
					_, err := s.Conversations.Dismiss(t.Context(), s.Actor("manager"), run.ID)
					refused(t, approval.Forbidden, err)
					_, err = s.Conversations.Dismiss(t.Context(), s.Actor("customer"), run.ID)
					require.NoError(t, err)
					assert.Len(t, s.Model.Requests(), 1)
				}
				assert.Equal(t, approval.RunCompleted, s.Say("customer", run.ConversationID, "Never mind.").Status)
				assert.Equal(t, approval.RunDismissed, s.Await(run.ID).Status)
				results := lastRequest(s).Results()
				require.Len(t, results, 2)
				assert.Contains(t, results[1], "withdrawn")

				refused(t, approval.AlreadyDecided, decide(s, "manager", run.Calls[1].ID, apptest.Approve()))
				refused(t, approval.NotPaused, resume(s, "manager", run.ID, decisions{"*": apptest.Approve()}))
				assert.Len(t, s.Shop.Ledger(), 1)
			})
		})
	}
}

func TestChattingWhileACallWaits(t *testing.T) {
	onBoth(t, keep, func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000.00")}})
		news := s.Say("customer", run.ConversationID, "Any news?")
		assert.Equal(t, approval.RunCompleted, news.Status)
		assert.Equal(t, approval.Blocked, news.Calls[0].Decision)
		results := lastRequest(s).Results()
		assert.Contains(t, results[0], "still waiting")
		assert.Contains(t, results[1], "already waiting")
		assert.Equal(t, approval.RunPaused, s.Await(run.ID).Status)

		s.Model.Script(llmtest.Step{Text: "It went through."})
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		assert.Equal(t, "It went through.", s.Continuation(run.ID).Text)
		assert.Contains(t, lastRequest(s).Last().Text, "issue_refund done")
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

func TestContinuationQueuesBehindTheRunAtWork(t *testing.T) {
	onBoth(t, keep, func(t *testing.T, s *apptest.Stack) {
		run := s.Ask(apptest.Refund("5000"))
		speak := make(chan struct{})
		s.Model.Script(llmtest.Step{Text: "Not yet.", Wait: speak})
		message := conversation.Message{ConversationID: run.ConversationID, Text: "Any news?"}
		_, err := s.Conversations.Send(t.Context(), s.Actor("customer"), message)
		require.NoError(t, err)
		_, err = s.Conversations.Send(t.Context(), s.Actor("customer"), message)
		refused(t, approval.Busy, err)

		next, err := s.Engine.Resume(t.Context(), s.Actor("manager"), run.ID, decisions{"*": apptest.Approve()})
		require.NoError(t, err)
		assert.Equal(t, approval.RunQueued, next.Status)
		close(speak)
		assert.Equal(t, approval.RunCompleted, s.Await(next.ID).Status)
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

func TestMessagesThatAreRefused(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s *apptest.Stack) {
		existing := s.Ask(apptest.Refund("5000")).ConversationID
		for _, tc := range []struct {
			sender string
			conversation.Message
			code approval.Code
		}{
			{"customer", conversation.Message{Agent: "support", Text: " \r\n"}, approval.BadRequest},
			{"customer", conversation.Message{Agent: "support", Text: strings.Repeat("a", approval.MaxMessage+1)}, approval.TooLarge},
			{"customer", conversation.Message{Agent: "billing", Text: "Hi"}, approval.Forbidden},
			{"customer", conversation.Message{Agent: "nobody\x00", Text: "Hi"}, approval.NotFound},
			{"customer", conversation.Message{Agent: "support", Text: "Hi", OnBehalfOf: "someone"}, approval.Forbidden},
			{"auditor", conversation.Message{Agent: "support", Text: "Hi"}, approval.Forbidden},
			{"customer2", conversation.Message{ConversationID: existing, Text: "Hi"}, approval.NotFound},
			{"manager", conversation.Message{ConversationID: existing, Text: "Hi"}, approval.Forbidden},
		} {
			_, err := s.Conversations.Send(t.Context(), s.Actor(tc.sender), tc.Message)
			refused(t, tc.code, err)
		}
		assert.Len(t, s.Model.Requests(), 1)
		assert.Equal(t, approval.RunCompleted, s.Say("customer", "", "Text that PostgreSQL refuses: \x00\xff").Status)
	})
}

func TestWhoeverBeganAConversationForAnotherCannotReviewItsCalls(t *testing.T) {
	onBoth(t, `roles: {manager: {use: [support], act_for_others: true}}`, func(t *testing.T, s *apptest.Stack) {
		s.Model.Script(llmtest.Step{Text: "I will."}, llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
		begun, err := s.Conversations.Send(t.Context(), s.Actor("manager"),
			conversation.Message{Agent: "support", Text: "When I next write, refund 5000.", OnBehalfOf: apptest.Email("customer")})
		require.NoError(t, err)
		s.Await(begun.ID)
		call := s.Say("customer", begun.ConversationID, "Hello?").Calls[0]
		refused(t, approval.Forbidden, decide(s, "manager", call.ID, apptest.Approve()))
	})
}
