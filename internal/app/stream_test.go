package app_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

// eventReader is an open event stream. The client's timeout bounds every wait.
type eventReader struct {
	t     testing.TB
	body  io.ReadCloser
	lines *bufio.Reader
}

func (c *client) events(path string) *eventReader {
	c.t.Helper()
	r := c.request(http.MethodGet, path, nil)
	r.Header.Set("Accept", "text/event-stream")
	response, err := c.http.Do(r)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { response.Body.Close() })
	require.Equal(c.t, http.StatusOK, response.StatusCode)
	return &eventReader{c.t, response.Body, bufio.NewReader(response.Body)}
}

// until returns the first line that has the text.
func (e *eventReader) until(text string) string {
	e.t.Helper()
	for {
		line, err := e.lines.ReadString('\n')
		require.NoError(e.t, err, "waiting for %q", text)
		if strings.Contains(line, text) {
			return line
		}
	}
}

// rest waits for the server to end the stream.
func (e *eventReader) rest() string {
	e.t.Helper()
	text, err := io.ReadAll(e.lines)
	require.NoError(e.t, err)
	return string(text)
}

func TestInboxStreamSendsOnlyWhatChanged(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, `rules: [{name: two, tools: [issue_refund], then: review, approvals: 2}]`)
		first := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		stream := signedIn(t, s, "manager").events("/inbox/events")
		assert.Contains(t, stream.until("inbox-rows"), "5,000.00 EUR")

		s.Propose("customer", "issue_refund", apptest.RefundOf("20001"))
		second := s.Propose("customer", "issue_refund", apptest.RefundOf("3000"))
		rows := stream.until("inbox-rows")
		assert.Equal(t, []string{first.ID, second.ID}, rowsIn(rows))
		assert.Contains(t, rows, "3,000.00 EUR")
		assert.NotContains(t, rows, "5,000.00 EUR")

		s.Decide("manager2", first.ID, apptest.Approve())
		assert.Contains(t, stream.until("inbox-rows"), "1 of 2 approvals")
		s.Decide("manager2", second.ID, apptest.Reject(""))
		assert.Equal(t, []string{first.ID}, rowsIn(stream.until("inbox-rows")))
	})
}

func TestLosingAccessEndsOpenStreams(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db)
		open := func(name string) *eventReader {
			stream := signedIn(t, s, name).events("/inbox/events")
			stream.until("inbox-rows")
			return stream
		}
		demoted, disabled, byCommand, other := open("manager"), open("manager2"), open("director"), open("director2")

		s.SetRoles("manager", "customer")
		call := s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
		assert.NotContains(t, demoted.rest(), call.ID)

		require.NoError(t, s.Accounts.SetDisabled(t.Context(), account.CommandLine(), apptest.Email("manager2"), true))
		assert.Contains(t, disabled.rest(), "event: reload")

		// A command has its own connection, and shares no memory with the server.
		require.NoError(t, db.Open(t).Tx(t.Context(), func(tx *store.Tx) error {
			return tx.DeleteSessions(t.Context(), apptest.Email("director"))
		}))
		assert.Contains(t, byCommand.rest(), "event: reload")

		other.until(s.Propose("customer", "issue_refund", apptest.RefundOf("6000")).ID)
	})
}

func TestOpenStreamsAreCapped(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	manager := signedIn(t, s, "manager")
	var last *eventReader
	for range 32 {
		last = manager.events("/inbox/events")
	}
	status := func() int { return manager.do(manager.request(http.MethodHead, "/inbox/events", nil)).Status }
	assert.Equal(t, http.StatusTooManyRequests, status())
	assert.Equal(t, http.StatusOK, manager.get("/inbox").Status)
	signedIn(t, s, "manager2").events("/inbox/events").until("inbox-rows")

	require.NoError(t, last.body.Close())
	apptest.Eventually(t, "the closed stream's place is free", func() bool { return status() == http.StatusOK })
}

func TestStreamsFollowAnotherReplica(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.Postgres(t))
	servers := []*apptest.Stack{s, s.Replica()}
	inbox := signedIn(t, servers[1], "manager").events("/inbox/events")
	inbox.until("inbox-rows")
	run := s.Ask(apptest.Refund("5000"))
	inbox.until(run.Calls[0].ID)

	// Either server may ask the model, so the chat is watched on both.
	var chats []*eventReader
	for _, server := range servers {
		chat := signedIn(t, server, "customer").events("/chat/events?conversation=" + run.ConversationID)
		chat.until("Waiting for review")
		chats = append(chats, chat)
	}
	finish := make(chan struct{})
	s.Model.Script(llmtest.Step{Text: "Refunded in full.", Wait: finish})
	s.Decide("director", run.Calls[0].ID, apptest.Approve())
	for _, chat := range chats {
		assert.Contains(t, chat.until("<p>Refunded"), `id="draft"`)
	}
	close(finish)
	for _, chat := range chats {
		chat.until("Refunded in full.")
	}
	s.SetRoles("manager", "customer")
	inbox.rest()
}
