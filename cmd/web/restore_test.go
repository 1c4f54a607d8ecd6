package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
	"countersign/internal/llm/llmtest"
	"countersign/internal/store"
)

// moveTo points the installation to a restored database.
func (in *installation) moveTo(db dbtest.Database) {
	require.NoError(in.T, os.Rename(filepath.Join(in.site.Dir, "countersign.yaml"), filepath.Join(db.Dir, "countersign.yaml")))
	in.Database, in.site.Dir, in.site.Database = db, db.Dir, db.URL
}

func (in *installation) backup() dbtest.Database {
	copied := dbtest.Database{Dir: in.T.TempDir()}
	_, err := in.site.Run("backup", filepath.Join(copied.Dir, store.SQLiteFile))
	require.NoError(in.T, err)
	require.NoError(in.T, os.Link(filepath.Join(in.site.Dir, "audit.key"), filepath.Join(copied.Dir, "audit.key")))
	return copied
}

func TestNothingThatHappenedSinceTheBackupHappensAgain(t *testing.T) {
	t.Run("a copy made by backup needs no command", func(t *testing.T) {
		t.Parallel()
		testRestore(t, dbtest.SQLite(t), (*installation).backup, func(*installation) {})
	})
	t.Run("any other copy needs restored", func(t *testing.T) {
		dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
			testRestore(t, db, func(in *installation) dbtest.Database { return in.Database.Copy(t) }, func(in *installation) {
				out, err := in.site.Run("restored")
				require.NoError(t, err)
				assert.Regexp(t, `(?s)unknown: +3 .*pending: +1 .*failed: +2 .*Revocations, stops and erasures`, out)
			})
		})
	})
}

// The backup finds a tool at work, an approved call behind it, an approved call that
// is not claimed yet, a pending call, and a run that waits for the model. All then finish.
func testRestore(t *testing.T, db dbtest.Database, backUp func(*installation) dbtest.Database, beforeServing func(*installation)) {
	in, ctx := install(t, db), t.Context()
	server, release := in.serve(""), in.Shop.Hold("send_email")
	pending := in.pause(server, apptest.Refund("7000"))
	atWork := in.approve(server, in.pause(server, llmtest.Call{Name: "send_email"}, apptest.Refund("5000")))
	in.awaitExecutions(1)
	wire, err := in.as("customer", server).Propose(ctx, apptest.NewCall{Agent: "billing", Tool: "send_wire", Arguments: `{"amount":5}`})
	require.NoError(t, err)
	_, err = in.as("director", server).Decide(ctx, wire.ID, apptest.Approve())
	require.NoError(t, err)
	asking, answer := in.askSlowly(server, apptest.Refund("100"))

	copied := backUp(in)
	answer()
	in.completed(server, asking)
	release()
	in.completed(server, atWork)
	in.completed(server, in.approve(server, pending))
	require.NoError(t, server.Kill())
	require.Len(t, in.Shop.Ledger(), 4)

	in.moveTo(copied)
	beforeServing(in)
	asked := len(in.Model.Requests())
	server = in.serve("")
	customer := in.as("customer", server).Waiting()
	for _, id := range []string{atWork.Calls[0].ID, atWork.Calls[1].ID, wire.ID} {
		c, err := customer.Call(ctx, id)
		require.NoError(t, err)
		assert.Equal(t, approval.Unknown, c.Outcome, c.Tool)
	}
	_, err = customer.Claim(ctx, wire.ID, 1)
	assert.Equal(t, approval.Conflict, approval.CodeOf(err))
	_, err = in.as("manager", server).Settle(ctx, atWork.Calls[1].ID, approval.Succeeded, "The bank has it.")
	assert.NoError(t, err)

	waiting, err := in.as("manager", server).Call(ctx, pending.Calls[0].ID)
	require.NoError(t, err)
	assert.Equal(t, approval.Pending, waiting.Decision)
	assert.Contains(t, waiting.Reason, "may already have been decided and run")

	for _, run := range []approval.Run{atWork, asking} {
		run, err := customer.Run(ctx, run.ID)
		require.NoError(t, err)
		assert.Equal(t, approval.RunFailed, run.Status)
		assert.Len(t, in.Model.Requests(), asked, "no run goes on by itself")
	}
	for _, run := range []approval.Run{atWork, asking} {
		in.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("100")}})
		run, err := customer.Retry(ctx, run.ID)
		require.NoError(t, err)
		require.Len(t, run.PendingApprovals(), 1, "the rules would allow it")
		assert.Contains(t, run.PendingApprovals()[0].Reason, "may already have been decided and run")
	}
	assert.Len(t, in.Shop.Ledger(), 4)

	// The next start is an ordinary one, and so is a new run.
	require.NoError(t, server.Terminate())
	server = in.serve("")
	in.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("200")}})
	fresh, err := in.as("customer", server).Waiting().Send(ctx, apptest.NewRun{Agent: "support", Message: "Another thing."})
	require.NoError(t, err)
	assert.Equal(t, approval.Succeeded, fresh.Calls[0].Outcome)
	assert.Equal(t, approval.Succeeded, in.completed(server, in.approve(server, pending)).Calls[0].Outcome, "a person can still decide that it should run")
	restores := slices.DeleteFunc(in.Events(), func(e approval.Event) bool { return e.Type != approval.EventRestored })
	assert.Len(t, restores, 1)
	_, err = in.site.Run("verify")
	assert.NoError(t, err)
}

// askSlowly starts a run whose model makes the call only once answer is called.
func (in *installation) askSlowly(server *program.Server, call llmtest.Call) (run approval.Run, answer func()) {
	wait, asked := make(chan struct{}), len(in.Model.Requests())
	in.Model.Script(llmtest.Step{Text: "One moment.", Calls: []llmtest.Call{call}, Wait: wait})
	run, err := in.as("customer", server).Send(in.T.Context(), apptest.NewRun{Agent: "support", Message: "Please help."})
	require.NoError(in.T, err)
	apptest.Eventually(in.T, "the model is asked", func() bool { return len(in.Model.Requests()) > asked })
	return run, func() { close(wait) }
}

func TestRestoredRefusesADatabaseThatIsBeingServed(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		in := install(t, db)
		server := in.serve("")
		run := in.pause(server, apptest.Refund("5000"))
		_, err := in.site.Run("restored")
		assert.ErrorContains(t, err, "stop every server first")
		assert.Equal(t, []approval.EventType{approval.EventProposed}, in.History(run.Calls[0].ID))
	})
}
