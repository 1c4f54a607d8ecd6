package app_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

func TestLosingAccessEndsOpenStreams(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		open := func(name string) *pagetest.EventReader {
			stream := pagetest.SignedIn(t, s, name).Events("/inbox/events")
			stream.Until("inbox-rows")
			return stream
		}
		demoted, disabled, byCommand, other := open("manager"), open("manager2"), open("director"), open("director2")

		s.SetRoles("manager", "customer")
		call := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		assert.NotContains(t, demoted.Rest(), call.ID)

		require.NoError(t, s.Accounts.SetDisabled(t.Context(), account.CommandLine(), apptest.Email("manager2"), true))
		assert.Contains(t, disabled.Rest(), "event: reload")

		// A command has its own connection, and shares no memory with the server.
		require.NoError(t, db.Open(t).Tx(t.Context(), func(tx *store.Tx) error {
			return tx.DeleteSessions(t.Context(), apptest.Email("director"))
		}))
		assert.Contains(t, byCommand.Rest(), "event: reload")

		other.Until(s.Propose("customer", "issue_refund", apptest.RefundOf("6000")).ID)
	})
}

func TestOpenStreamsAreCapped(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	manager := pagetest.SignedIn(t, s, "manager")
	var last *pagetest.EventReader
	for range 32 {
		last = manager.Events("/inbox/events")
	}
	status := func() int { return manager.Do(manager.Request(http.MethodHead, "/inbox/events", nil)).Status }
	assert.Equal(t, http.StatusTooManyRequests, status())
	assert.Equal(t, http.StatusOK, manager.Get("/inbox").Status)
	pagetest.SignedIn(t, s, "manager2").Events("/inbox/events").Until("inbox-rows")

	last.Close()
	apptest.Eventually(t, "the closed stream's place is free", func() bool { return status() == http.StatusOK })
}

func TestStreamsFollowAnotherReplica(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.Postgres(t))
	servers := []*apptest.Stack{s, s.Replica()}
	inbox := pagetest.SignedIn(t, servers[1], "manager").Events("/inbox/events")
	inbox.Until("inbox-rows")
	run := s.Ask(apptest.Refund("5000"))
	inbox.Until(run.Calls[0].ID)

	// Either server may ask the model, so the chat is watched on both.
	var chats []*pagetest.EventReader
	for _, server := range servers {
		chat := pagetest.SignedIn(t, server, "customer").Events("/chat/events?conversation=" + run.ConversationID)
		chat.Until("Waiting for review")
		chats = append(chats, chat)
	}
	finish := make(chan struct{})
	s.Model.Script(llmtest.Step{Text: "Refunded in full.", Wait: finish})
	s.Decide("director", run.Calls[0].ID, apptest.Approve())
	for _, chat := range chats {
		assert.Contains(t, chat.Until("<p>Refunded"), `id="draft"`)
	}
	close(finish)
	for _, chat := range chats {
		chat.Until("Refunded in full.")
	}
	s.SetRoles("manager", "customer")
	inbox.Rest()
}
