package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
	"countersign/internal/audit"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

var storeAs = flag.String("store", "", "store today's databases under testdata, by this name")

// What is stored must not lapse with the years.
const storedConfig = `
approvals: {ttl: never}
agents: {support: {on_new_message: keep}}
rules:
  - {name: large, tools: [issue_refund], total: {per: args.order, within: 36500d}, when: total > 2000, then: review, approvals: 2}
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}`

// stored is a database as a release left it, with what that release said of it.
// Its keys and tokens protect nothing.
type stored struct {
	Database     []byte // the SQLite file, or PostgreSQL's dump
	AuditKey     []byte
	Checkpoint   string
	Tokens       map[string]string
	Calls        []approval.Call
	Conversation apptest.Conversation
	Paused       approval.Run
	Keyed        string // the call that storedProposal made
}

func storedProposal() apptest.NewCall {
	return apptest.NewCall{Agent: "billing", Tool: "send_wire", Arguments: `{"amount":500.10}`, Context: "Invoice № 7", Metadata: map[string]string{"a": "b"}}
}

func storedPath(release string, db dbtest.Database) string {
	if db.URL == "" {
		return filepath.Join("testdata", release, "sqlite.json.gz")
	}
	return filepath.Join("testdata", release, "postgres.json.gz")
}

func TestStoredDatabasesOpenWhole(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir("testdata")
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
				was := restore(t, db, storedPath(release.Name(), db))
				in := installEmpty(t, db, storedConfig)
				in.tokens = was.Tokens
				server := in.serve("")
				now := in.describe(server, was.Conversation.ID)
				assertSameJSON(t, was.Calls, now.Calls)
				for i := range was.Conversation.Runs { // the first release did not say whose a run is
					was.Conversation.Runs[i].Requester = apptest.Email("customer")
				}
				assertSameJSON(t, was.Conversation, now.Conversation)
				carryOn(t, in, server, was)

				checkpoint := filepath.Join(t.TempDir(), "checkpoint")
				require.NoError(t, os.WriteFile(checkpoint, []byte(was.Checkpoint+"\n"), 0o600))
				_, err := in.site.Run("verify", "--authority", "--since", checkpoint)
				assert.NoError(t, err)
			})
		})
	}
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
func carryOn(t *testing.T, in *installation, server *program.Server, was stored) {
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
	in.signIn(server, "manager")
}

func restore(t *testing.T, db dbtest.Database, path string) (s stored) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	require.NoError(t, json.NewDecoder(text).Decode(&s))
	require.NoError(t, os.WriteFile(filepath.Join(db.Dir, audit.KeyFile), s.AuditKey, 0o600))
	if db.URL == "" {
		err = os.WriteFile(filepath.Join(db.Dir, store.SQLiteFile), s.Database, 0o600)
	} else {
		_, err = db.Raw(t).Exec(string(s.Database))
	}
	require.NoError(t, err)
	return s
}

func (in *installation) describe(server *program.Server, conversationID string) (s stored) {
	auditor := in.as("auditor", server)
	rows, err := auditor.Export(in.T.Context(), url.Values{"format": {"jsonl"}})
	require.NoError(in.T, err)
	s.Calls = decodeCalls(in.T, bytes.NewReader(rows))
	s.Conversation, err = auditor.Conversation(in.T.Context(), conversationID)
	require.NoError(in.T, err)
	return s
}

func decodeCalls(t testing.TB, jsonl io.Reader) (calls []approval.Call) {
	for rows := json.NewDecoder(jsonl); rows.More(); {
		var c approval.Call
		require.NoError(t, rows.Decode(&c))
		calls = append(calls, c)
	}
	return calls
}

// signIn returns a function that posts forms with the user's session.
func (in *installation) signIn(server *program.Server, name string) (post func(path string, form url.Values)) {
	client, err := server.SignIn(apptest.Email(name), apptest.Password)
	require.NoError(in.T, err)
	return func(path string, form url.Values) {
		res, err := client.PostForm(server.URL+path, form)
		require.NoError(in.T, err)
		require.NoError(in.T, res.Body.Close())
		require.Equal(in.T, http.StatusSeeOther, res.StatusCode)
	}
}

func TestStoreTodaysDatabases(t *testing.T) {
	if *storeAs == "" {
		t.Skip("run with -store NAME for a release whose schema is new")
	}
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		in := install(t, db, storedConfig)
		server := in.serve("")
		s := makeHistory(t, in, server)
		require.NoError(t, server.Terminate())
		var err error
		s.Checkpoint, err = in.site.Run("audit", "checkpoint")
		require.NoError(t, err)
		s.AuditKey, err = os.ReadFile(filepath.Join(db.Dir, audit.KeyFile))
		require.NoError(t, err)
		s.Database = dump(t, in)

		var packed bytes.Buffer
		text := gzip.NewWriter(&packed)
		require.NoError(t, json.NewEncoder(text).Encode(s))
		require.NoError(t, text.Close())
		require.NoError(t, os.MkdirAll(filepath.Join("testdata", *storeAs), 0o755))
		require.NoError(t, createFile(storedPath(*storeAs, db), packed.Bytes()))
	})
}

func makeHistory(t *testing.T, in *installation, server *program.Server) stored {
	ok := func(c approval.Call, err error) approval.Call { require.NoError(t, err); return c }
	customer, manager, director := in.as("customer", server), in.as("manager", server), in.as("director", server)
	first := in.pause(server, llmtest.Call{Name: "lookup_order", Arguments: `{"order":"A1"}`}, apptest.Refund("5000"), llmtest.Call{Name: "send_email"}, llmtest.Call{Name: "nonsense"})
	ok(manager.Decide(t.Context(), first.Calls[1].ID, apptest.Edit(apptest.RefundOf("1800.50"))))
	ok(manager.Decide(t.Context(), first.Calls[2].ID, apptest.Reject("Not needed.")))
	first, err := customer.Run(t.Context(), first.ID)
	require.NoError(t, err)
	in.completed(server, approval.Run{ID: first.ContinuedBy})

	in.Model.Script(llmtest.Step{Reasoning: "Again?", Calls: []llmtest.Call{apptest.Refund("6000")}})
	paused, err := customer.Waiting().Send(t.Context(), apptest.NewRun{ConversationID: first.ConversationID, Message: "And the rest, s’il vous plaît."})
	require.NoError(t, err)
	ok(manager.Decide(t.Context(), paused.Calls[0].ID, apptest.Approve()))
	keyed := ok(customer.WithKey("once").Propose(t.Context(), storedProposal()))
	ok(director.Decide(t.Context(), keyed.ID, apptest.Approve()))

	for _, name := range []string{"manager", "director"} {
		password := in.site.Command("user", "password", apptest.Email(name))
		password.Stdin = bytes.NewBufferString(apptest.Password)
		require.NoError(t, password.Run())
	}
	in.signIn(server, "director")("/stops", url.Values{"target": {"tool:lookup_order"}, "reason": {"Checking."}})

	s := in.describe(server, first.ConversationID)
	s.Tokens, s.Paused, s.Keyed = in.tokens, paused, keyed.ID
	return s
}

func dump(t *testing.T, in *installation) []byte {
	if in.Database.URL != "" {
		script, err := exec.Command("pg_dump", "--inserts", "--no-owner", in.Database.URL).Output()
		require.NoError(t, err)
		return regexp.MustCompile(`(?m)^\\.*$`).ReplaceAll(script, nil) // commands for psql
	}
	path := filepath.Join(t.TempDir(), "copy.db")
	_, err := in.site.Run("backup", path)
	require.NoError(t, err)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}
