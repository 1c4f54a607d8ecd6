package apptest

import (
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
)

// AppUser is the application's id for its user in ProposeWith and SayWith.
const AppUser = "user-4711"

// ProposeWith makes a call of the agent billing through the API, as the application for a user with the profile.
func (s *Stack) ProposeWith(profile approval.Profile, tool, arguments string) approval.Call {
	s.T.Helper()
	c, err := s.Client("app").Propose(s.T.Context(), NewCall{
		Agent: "billing", Tool: tool, Arguments: approval.Arguments(arguments), OnBehalfOf: AppUser, Profile: profile,
	})
	require.NoError(s.T, err)
	return s.Call(c.ID)
}

// SayWith is Say in the same way, to the agent support.
func (s *Stack) SayWith(profile approval.Profile, conversationID, text string) approval.Run {
	s.T.Helper()
	run, err := s.Client("app").Send(s.T.Context(), NewRun{
		Agent: "support", ConversationID: conversationID, Message: text, OnBehalfOf: AppUser, Profile: profile,
	})
	require.NoError(s.T, err)
	return s.Await(run.ID)
}
