package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
)

// firstConfig is what the first release served, so that nothing lapses with the years.
const firstConfig = `
approvals: {ttl: never}
agents: {support: {on_new_message: keep}}
rules:
  - {name: large, tools: [issue_refund], total: {per: args.order, within: 36500d}, when: total > 2000, then: review, approvals: 2}
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}`

// firstStored is a database of the first release, with what that release said of it.
type firstStored struct {
	storedFiles
	Tokens       map[string]string
	Calls        []approval.Call
	Conversation apptest.Conversation
	Paused       approval.Run
	Keyed        string // the call that storedProposal made
}

func TestDatabasesOfTheFirstReleaseOpenWhole(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		was := restoreFirst(t, db)
		in := installEmpty(t, db, firstConfig)
		in.tokens = was.Tokens
		server := in.serve("")
		auditor := in.as("auditor", server)
		rows, err := auditor.Export(t.Context(), url.Values{"format": {"jsonl"}})
		require.NoError(t, err)
		assertSameJSON(t, was.Calls, decodeCalls(t, bytes.NewReader(rows)))
		conversation, err := auditor.Conversation(t.Context(), was.Conversation.ID)
		require.NoError(t, err)
		for i := range was.Conversation.Runs { // the first release did not say whose a run is
			was.Conversation.Runs[i].Requester = apptest.Email("customer")
		}
		assertSameJSON(t, was.Conversation, conversation)
		carryOn(t, in, server, was)
		in.says("verify", "--authority", "--since", savedText(t, was.Checkpoint+"\n"))
	})
}

// assertSameJSON takes a list that an earlier release did not have for an empty one.
func assertSameJSON(t *testing.T, was, now any) {
	t.Helper()
	want, err := json.MarshalIndent(was, "", " ")
	require.NoError(t, err)
	got, err := json.MarshalIndent(now, "", " ")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got))
}

// carryOn uses each thing that the stored database should remember.
func carryOn(t *testing.T, in *installation, server *program.Server, was firstStored) {
	customer := in.as("customer", server)
	again, err := customer.WithKey("once").Propose(t.Context(), storedProposal())
	require.NoError(t, err)
	assert.Equal(t, was.Keyed, again.ID)

	for tool, want := range map[string]approval.Decision{"issue_refund": approval.Pending, "lookup_order": approval.Blocked} {
		c, err := customer.Propose(t.Context(), apptest.NewCall{Agent: "billing", Tool: tool, Arguments: approval.Arguments(apptest.RefundOf("1"))})
		require.NoError(t, err)
		assert.Equal(t, want, c.Decision, "the total, and the stop")
	}
	in.completed(server, in.approve(server, was.Paused))
	assert.Equal(t, []string{apptest.RefundOf("6000")}, in.Shop.Bodies())
	_, err = server.SignIn(apptest.Email("manager"), apptest.Password)
	assert.NoError(t, err)
}

func restoreFirst(t *testing.T, db dbtest.Database) firstStored {
	was := readStored[firstStored](t, storedPath("v1", db))
	was.unpack(t, db)
	return was
}

func decodeCalls(t testing.TB, jsonl io.Reader) (calls []approval.Call) {
	for rows := json.NewDecoder(jsonl); rows.More(); {
		var c approval.Call
		require.NoError(t, rows.Decode(&c))
		calls = append(calls, c)
	}
	return calls
}
