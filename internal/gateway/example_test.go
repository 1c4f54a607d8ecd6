package gateway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/peers"
	"countersign/internal/config"
	"countersign/internal/server"
)

// TestTypeScriptClientReachesTheRealFilesystemServer runs examples/mcp against examples/config/mcp-server.yaml.
func TestTypeScriptClientReachesTheRealFilesystemServer(t *testing.T) {
	t.Parallel()
	examples := peers.Node(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	notes, report := filepath.Join(dir, "notes.txt"), filepath.Join(dir, "report.txt")
	require.NoError(t, os.WriteFile(notes, []byte("Sales rose by 4%."), 0o600))
	example, err := os.ReadFile(filepath.Join(examples, "config/mcp-server.yaml"))
	require.NoError(t, err)

	world := apptest.NewWorld(t, dbtest.SQLite(t), config.OpenAICompatible)
	world.Env["FILES_DIR"] = dir
	s := world.Start(server.Options{}, strings.ReplaceAll(string(example), "examples/node_modules", examples+"/node_modules"), `gateway: {hold: 1s}`)
	s.SetRoles("customer", "author")
	s.SetRoles("manager", "editor")
	apptest.Eventually(t, "the file server is connected", func() bool { return s.Policy.Snapshot().Tools.Servers()[0].Connected })

	env := append(os.Environ(), "COUNTERSIGN_MCP_URL="+s.URL+"/mcp/files", "COUNTERSIGN_TOKEN="+s.Token("customer", approval.ScopeUse))
	run := func(status int, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "node", append([]string{filepath.Join(examples, "mcp/client.mjs")}, args...)...)
		cmd.Env = env
		output, err := cmd.CombinedOutput()
		require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v\n%s", err, output)
		return string(output)
	}
	write := func(content string) string { return toJSON(t, map[string]string{"path": report, "content": content}) }
	proposed := write("Sales rose by 40%.")

	assert.Subset(t, strings.Fields(run(0)), []string{"files__read_text_file", "files__write_file", "wait_for_approval"})
	assert.Equal(t, "Sales rose by 4%.\n", run(0, "files__read_text_file", toJSON(t, map[string]string{"path": notes})))

	notYet := run(1, "files__write_file", proposed)
	made := calls(s)
	require.Len(t, made, 2)
	held := made[0]
	assert.Contains(t, notYet, "approval. "+s.URL+"/calls/"+held.ID, "progress")
	assert.Contains(t, notYet, "Not run yet.")
	assert.Contains(t, notYet, "call_id: "+held.ID)
	assert.Contains(t, run(1, "files__write_file", proposed, "--timeout", "100"), "Request timed out")
	assert.NoFileExists(t, report)

	const edited = "Sales rose by 4%.\n<Checked> & signed: Zoë\n"
	s.Decide("manager", held.ID, apptest.Edit(write(edited)))
	collected := run(0, "wait_for_approval", `{"call_id":"`+held.ID+`"}`)
	assert.Contains(t, collected, "A reviewer changed this call, and it was sent with these arguments: "+write(edited))
	assert.Contains(t, collected, "Successfully wrote to "+report)
	content, err := os.ReadFile(report)
	require.NoError(t, err)
	assert.Equal(t, edited, string(content))

	require.NoError(t, os.Remove(report)) // a second write would bring it back
	assert.Contains(t, run(0, "files__write_file", proposed), "joined the earlier call "+held.ID)
	assert.NoFileExists(t, report)
	assert.Len(t, calls(s), 2)
	assert.Equal(t, 1, s.Call(held.ID).Attempts)
}
