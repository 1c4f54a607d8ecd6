package tools_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/peers"
	"countersign/internal/apptest/program"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

func toJSON(t *testing.T, v any) string {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

func TestReviewerEditsWhatTheRealFilesystemServerWrites(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		program := filepath.Join(peers.Node(t), "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
		dir, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		notes, report := filepath.Join(dir, "notes.txt"), filepath.Join(dir, "report.txt")
		require.NoError(t, os.WriteFile(notes, []byte("Sales rose by 4%."), 0o600))
		s := apptest.New(t, db, fmt.Sprintf(`
mcp_servers: {files: {command: [node, %q, %q]}}
tools: {files__write_file: {editable: [content]}}
rules: [{name: read, tools: ["files__read_*"], then: allow}]
agents: {support: {tools: ["files__*"]}}`, program, dir))
		await(t, s.Policy.Snapshot().Tools, "files__write_file")
		write := func(path, content string) string {
			return toJSON(t, map[string]string{"path": path, "content": content})
		}
		s.Model.Script(
			llmtest.Step{Calls: []llmtest.Call{{Name: "files__read_text_file", Arguments: toJSON(t, map[string]string{"path": notes})}}},
			llmtest.Step{Calls: []llmtest.Call{{Name: "files__write_file", Arguments: write(report, "Sales rose by 40%.")}}},
			llmtest.Step{Text: "The report is saved."},
		)

		paused := s.Say("customer", "", "Write a report from my notes.")
		require.Equal(t, approval.RunPaused, paused.Status)
		require.Len(t, paused.Calls, 2)
		assert.Equal(t, approval.Allowed, paused.Calls[0].Decision)
		assert.Equal(t, []string{"Sales rose by 4%."}, s.Model.Requests()[1].Results())
		held := paused.Calls[1]
		_, err = s.Engine.Decide(t.Context(), s.Actor("director"), held.ID, apptest.Edit(write(notes, "Sales rose by 40%.")))
		assert.Equal(t, "path", refused(t, err).Field)
		assert.NoFileExists(t, report)

		const edited = "Sales rose by 4%.\n<Checked> & signed: Zoë\n"
		s.Decide("director", held.ID, apptest.Edit(write(report, edited)))
		assert.Equal(t, "The report is saved.", s.Continuation(paused.ID).Text)
		assert.Equal(t, approval.Succeeded, s.Call(held.ID).Outcome)
		content, err := os.ReadFile(report)
		require.NoError(t, err)
		assert.Equal(t, edited, string(content))
	})
}

// overlay configures the peer, with no rule that names its tools.
func (p peer) overlay(t *testing.T) string {
	server := map[string]any{"url": p.URL, "headers": p.Headers}
	if p.URL == "" {
		server = map[string]any{"command": p.Command, "env": p.Env}
	}
	return `
mcp_servers: {peer: ` + toJSON(t, server) + `}
agents: {support: {tools: ["peer__*"]}, billing: {tools: ["peer__*"]}}`
}

// gateFor starts the whole server in front of the peer.
func gateFor(t *testing.T, p peer) *apptest.Stack {
	s := apptest.New(t, dbtest.SQLite(t), p.overlay(t))
	s.Model.Respond(func(llmtest.Request) llmtest.Step { return llmtest.Step{Text: "Done."} })
	return s
}

func TestMCPToolThatNoRuleNamesIsHeldEvenIfItAppearsLater(t *testing.T) {
	eachTransport(t, func(t *testing.T, p peer) {
		s := gateFor(t, p)
		// Every tool of the peer calls itself read-only.
		for i, name := range []string{"peer__grow", "peer__late"} {
			await(t, s.Policy.Snapshot().Tools, name)
			paused := s.Ask(llmtest.Call{Name: name})
			require.Equal(t, approval.RunPaused, paused.Status)
			assert.Equal(t, approval.VerdictReview, paused.Calls[0].Verdict)
			assert.Len(t, p.ran(), i)

			s.Decide("director", paused.Calls[0].ID, apptest.Approve())
			assert.Equal(t, approval.RunCompleted, s.Continuation(paused.ID).Status)
		}
		assert.Equal(t, []string{"grow", "late"}, p.ran())
	})
}

func TestCallToADyingMCPServerIsUnknownAndNeverResent(t *testing.T) {
	eachTransport(t, func(t *testing.T, p peer) {
		s := gateFor(t, p)
		await(t, s.Policy.Snapshot().Tools, "peer__die")
		approve := func(tool string) approval.Call {
			return s.Finished(s.Decide("director", s.Propose("customer", tool, `{}`).ID, apptest.Approve()).ID)
		}
		lost := approve("peer__die")
		assert.Equal(t, approval.Unknown, lost.Outcome)

		next := approve("peer__echo")
		assert.Equal(t, "{} "+next.ID+" customer@example.com", next.Result)
		assert.Equal(t, approval.Unknown, s.Call(lost.ID).Outcome)
		assert.Equal(t, []string{"die", "echo"}, p.ran())
	})
}

func TestMCPServerThatStartsLateGivesTheModelNamesThatItAccepts(t *testing.T) {
	t.Parallel()
	p := stdioPeer(t)
	p.setDown(t, true)
	s := gateFor(t, p)
	assert.Equal(t, "Done.", s.Say("customer", "", "Hello.").Text, "the rest is served meanwhile")

	p.setDown(t, false)
	const dotted = "peer__media.get"
	await(t, s.Policy.Snapshot().Tools, dotted)
	paused := s.Ask(llmtest.Call{Name: llm.ToolName(dotted)})
	require.Equal(t, approval.RunPaused, paused.Status)
	assert.Equal(t, dotted, paused.Calls[0].Tool)
	assert.NotContains(t, s.Model.Requests()[1].Tools, dotted)

	s.Decide("director", paused.Calls[0].ID, apptest.Approve())
	assert.Equal(t, approval.RunCompleted, s.Continuation(paused.ID).Status)
	assert.Contains(t, s.Model.Requests()[2].Last().Text, "[Image, not shown: image/png, 3 bytes]")
	assert.Equal(t, []string{"media.get"}, p.ran())
}

func TestApprovedCallWaitsForAnMCPServerThatIsStillStarting(t *testing.T) {
	t.Parallel()
	p := stdioPeer(t)
	s := gateFor(t, p)
	await(t, s.Policy.Snapshot().Tools, "peer__echo")
	call := s.Propose("customer", "peer__echo", `{}`)
	// Approved, but not started when the server ended.
	raw := s.Database.Raw(t)
	_, err := raw.Exec(`CREATE TRIGGER hold BEFORE UPDATE ON calls WHEN new.outcome = 'running' BEGIN SELECT raise(ABORT, 'held'); END`)
	require.NoError(t, err)
	s.Decide("director", call.ID, apptest.Approve())
	p.setDown(t, true)
	s.Restart(p.overlay(t))
	_, err = raw.Exec(`DROP TRIGGER hold`)
	require.NoError(t, err)
	apptest.Eventually(t, "the call is put off", func() bool {
		var snoozed bool
		require.NoError(t, raw.QueryRow(`SELECT count(*) > 0 FROM river_job WHERE metadata ->> 'snoozes' > 0`).Scan(&snoozed))
		return snoozed || s.Call(call.ID).Outcome.Final()
	})

	p.setDown(t, false)
	assert.Equal(t, approval.Succeeded, s.Finished(call.ID).Outcome)
	assert.Equal(t, []string{"echo"}, p.ran())
}

// pythonServer returns the entry under mcp_servers of a running example server.
func pythonServer(t *testing.T, transport, ledger string) string {
	python, dir := peers.Python(t)
	script := filepath.Join(dir, "mcp", "server.py")
	if transport == "stdio" {
		return fmt.Sprintf("{command: [%q, %q, %q]}", python, script, ledger)
	}
	addr, err := program.FreeAddr()
	require.NoError(t, err)
	_, port, _ := strings.Cut(addr, ":")
	server, err := program.Start(t.Context(), exec.Command(python, script, ledger, "--port", port), "http://"+addr, "/")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Kill()) })
	return fmt.Sprintf("{url: %q}", server.URL+"/mcp")
}

func TestAServerOnTheOfficialPythonSDKBehindTheGate(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			ledger := filepath.Join(t.TempDir(), "ledger")
			s := apptest.New(t, dbtest.SQLite(t), "mcp_servers: {bank: "+pythonServer(t, transport, ledger)+"}", `
tools: {bank__pay: {editable: [cents]}}
rules: [{name: small, tools: [bank__pay], when: args.cents < 100, then: allow}]
agents: {support: {tools: ["bank__*"]}, billing: {tools: ["bank__*"]}}`)
			await(t, s.Policy.Snapshot().Tools, "bank__pay")
			paused := s.Ask(llmtest.Call{Name: "bank__pay", Arguments: `{"payee":"Zoë","cents":5000}`})
			require.Equal(t, approval.RunPaused, paused.Status, paused.Error)
			assert.NoFileExists(t, ledger)
			s.Decide("director", paused.Calls[0].ID, apptest.Edit(`{"payee":"Zoë","cents":9007199254740993}`))
			assert.Equal(t, "Done.", s.Continuation(paused.ID).Text)
			paid := s.Call(paused.Calls[0].ID)
			assert.Equal(t, approval.Succeeded, paid.Outcome)
			assert.Equal(t, 1, strings.Count(paid.Result, "9007199254740993"), paid.Result)

			refused := s.Finished(s.Propose("customer", "bank__pay", `{"payee":"nobody","cents":1}`).ID)
			assert.Equal(t, approval.Failed, refused.Outcome)
			assert.Contains(t, refused.Result, "no account")
			// The payment is made, and then its receipt does not fit the output schema.
			assert.Equal(t, approval.Unknown, s.Finished(s.Propose("customer", "bank__pay", `{"payee":"","cents":2}`).ID).Outcome)

			written, err := os.ReadFile(ledger)
			require.NoError(t, err)
			assert.Equal(t, "9007199254740993 to Zoë\n2 to \n", string(written))
		})
	}
}

func TestAReloadRestartsOnlyTheMCPServersThatChanged(t *testing.T) {
	t.Parallel()
	p := stdioPeer(t)
	s := gateFor(t, p)
	process := func() string {
		await(t, s.Policy.Snapshot().Tools, "peer__env")
		c := s.Finished(s.Decide("director", s.Propose("customer", "peer__env", `{}`).ID, apptest.Approve()).ID)
		require.Equal(t, approval.Succeeded, c.Outcome, c.Result)
		return strings.Fields(c.Result)[0]
	}
	first := process()
	s.Reload(`tools: {peer__echo: {title: Say it back}}`)
	assert.Equal(t, first, process())
	assert.Equal(t, "Say it back", s.Policy.Snapshot().ToolTitle("peer__echo"))
	s.Finished(s.Decide("director", s.Propose("customer", "peer__grow", `{}`).ID, apptest.Approve()).ID)
	await(t, s.Policy.Snapshot().Tools, "peer__late")

	slow := s.Decide("director", s.Propose("customer", "peer__hang", `{}`).ID, apptest.Approve())
	apptest.Eventually(t, "the tool is at work", func() bool { return slices.Contains(p.ran(), "hang") })
	s.Reload(`mcp_servers: {peer: {env: {CHANGED: "yes"}}}`)
	assert.NotEqual(t, first, process())
	assert.Equal(t, approval.Succeeded, s.Finished(slow.ID).Outcome, "the old process finishes its call")
}
