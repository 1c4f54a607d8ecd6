package apptest

import (
	"context"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
)

// NewChatSession is the body of POST /chat-sessions.
type NewChatSession struct {
	Agent      string           `json:"agent"`
	OnBehalfOf string           `json:"on_behalf_of"`
	Profile    approval.Profile `json:"profile,omitempty"`
	ExpiresIn  int              `json:"expires_in,omitempty"`
}

// StartChatSession vouches for one of the application's users.
func (c Client) StartChatSession(ctx context.Context, n NewChatSession) (account.ChatToken, error) {
	return post[account.ChatToken](ctx, c, "/chat-sessions", n)
}

// Guest returns a client with the token of a new chat session, which the application's client starts.
func (s *Stack) Guest(app Client, n NewChatSession) Client {
	s.T.Helper()
	session, err := app.StartChatSession(s.T.Context(), n)
	require.NoError(s.T, err)
	return Client{URL: s.URL, Token: session.Token}
}
