package main

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

// pause has the model make the calls, and returns the paused run.
func (in *installation) pause(server *program.Server, calls ...llmtest.Call) approval.Run {
	in.Model.Script(llmtest.Step{Calls: calls})
	run, err := in.as("customer", server).Waiting().Send(in.T.Context(), apptest.NewRun{Agent: "support", Message: "Please help."})
	require.NoError(in.T, err)
	require.Equal(in.T, approval.RunPaused, run.Status)
	return run
}

// approve approves a whole pause, and returns the continuation without waiting for it.
func (in *installation) approve(server *program.Server, run approval.Run) approval.Run {
	next, err := in.as("director", server).Resume(in.T.Context(), run.ID, map[string]engine.NewReview{"*": apptest.Approve()})
	require.NoError(in.T, err)
	return next
}

func (in *installation) completed(server *program.Server, run approval.Run) approval.Run {
	run, err := in.as("customer", server).Waiting().Run(in.T.Context(), run.ID)
	require.NoError(in.T, err)
	require.Equal(in.T, approval.RunCompleted, run.Status)
	return run
}

func (in *installation) awaitExecutions(n int) {
	apptest.Eventually(in.T, "the tools are at work", func() bool { return len(in.Shop.Ledger()) >= n })
}

// The kill finds a refund at work, an idempotent lookup at work, and an email
// that is approved but waits its turn behind the refund.
func TestKillWhileToolsAreAtWork(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		in := install(t, db, "{rules: null, tools: {issue_refund: {timeout: 8s}, lookup_order: {timeout: 8s}}}")
		server := in.serve("")
		releaseRefund, releaseLookup := in.Shop.Hold("issue_refund"), in.Shop.Hold("lookup_order")
		refund := in.pause(server, apptest.Refund("5000"), llmtest.Call{Name: "send_email"})
		lookup := in.pause(server, llmtest.Call{Name: "lookup_order", Arguments: `{"order":"A1"}`})
		refund, lookup = in.approve(server, refund), in.approve(server, lookup)
		in.awaitExecutions(2)
		require.NoError(t, server.Kill())
		releaseRefund()
		releaseLookup()

		server = in.serve("")
		calls := append(in.completed(server, refund).Calls, in.completed(server, lookup).Calls...)
		sent := map[string]int{}
		for _, execution := range in.Shop.Ledger() {
			sent[execution.Key]++
		}
		assert.Equal(t, map[string]int{calls[0].ID: 1, calls[1].ID: 1, calls[2].ID: 2}, sent)
		assert.Equal(t, []approval.Outcome{approval.Unknown, approval.Succeeded, approval.Succeeded},
			[]approval.Outcome{calls[0].Outcome, calls[1].Outcome, calls[2].Outcome})

		settled, err := in.as("manager", server).Settle(t.Context(), calls[0].ID, approval.Succeeded, "The bank has it.")
		require.NoError(t, err)
		assert.Equal(t, "manager@example.com", settled.SettledBy)
	})
}

func TestAGatewayClientRepeatsAnAllowedCallAfterAKill(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		in := install(t, db, "{gateway: {hold: 0s}, tools: {issue_refund: {timeout: 5s}}}")
		refund := func(server *program.Server) (string, error) {
			req, err := http.NewRequest(http.MethodPost, server.URL+"/mcp/billing", strings.NewReader(
				`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"issue_refund","arguments":`+apptest.RefundOf("100")+`}}`))
			if err != nil {
				return "", err
			}
			req.Header = http.Header{
				"Authorization": {"Bearer " + in.tokens["customer"]}, "Content-Type": {"application/json"},
				"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-11-25"},
			}
			res, err := http.DefaultClient.Do(req)
			if err != nil {
				return "", err
			}
			defer res.Body.Close()
			body, err := io.ReadAll(res.Body)
			return string(body), err
		}
		server, release, lost := in.serve(""), in.Shop.Hold("issue_refund"), make(chan error)
		go func() { _, err := refund(server); lost <- err }()
		in.awaitExecutions(1)
		require.NoError(t, server.Kill())
		require.Error(t, <-lost)
		release()

		answer, err := refund(in.serve(""))
		require.NoError(t, err)
		assert.Regexp(t, `"outcome":"unknown"|"decision":"pending"`, answer, "it joins the first or, once that is unknown, waits for a person")
		assert.Len(t, in.Shop.Ledger(), 1)
	})
}

func TestTerminateLetsAToolFinish(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		in := install(t, db)
		server, release := in.serve(""), in.Shop.Hold("issue_refund")
		run := in.approve(server, in.pause(server, apptest.Refund("5000")))
		in.awaitExecutions(1)

		exited := make(chan error)
		go func() { exited <- server.Terminate() }()
		apptest.Eventually(t, "the server takes no more requests", func() bool {
			res, err := http.Head(server.URL + "/healthz")
			return err != nil || res.Body.Close() != nil
		})
		release()
		require.NoError(t, <-exited)
		assert.Equal(t, approval.Succeeded, in.completed(in.serve(""), run).Calls[0].Outcome)
		assert.Len(t, in.Shop.Ledger(), 1)
	})
}

func TestSimultaneousApprovalsAcrossTwoProcesses(t *testing.T) {
	t.Parallel()
	in := install(t, dbtest.Postgres(t))
	servers := []*program.Server{in.serve(""), in.serve("")}
	approved := 0
	for round := range 10 {
		run := in.pause(servers[round%2], apptest.Refund("5000"))
		codes := make([]approval.Code, 16)
		var racing sync.WaitGroup
		for i := range codes {
			d := apptest.Approve()
			if round >= 5 && i%4 < 2 {
				d = apptest.Reject("No.")
			}
			racing.Go(func() {
				_, err := in.as([]string{"manager", "manager2", "director"}[i%3], servers[i%2]).Decide(t.Context(), run.Calls[0].ID, d)
				if codes[i] = approval.CodeOf(err); err == nil {
					codes[i] = "won"
				}
			})
		}
		racing.Wait()
		counts := map[approval.Code]int{}
		for _, code := range codes {
			counts[code]++
		}
		assert.Equal(t, map[approval.Code]int{"won": 1, approval.AlreadyDecided: 15}, counts)

		run, err := in.as("customer", servers[0]).Run(t.Context(), run.ID)
		require.NoError(t, err)
		if in.completed(servers[1], approval.Run{ID: run.ContinuedBy}).Calls[0].Decision == approval.Approved {
			approved++
		}
		assert.Len(t, in.Shop.Ledger(), approved)
	}
}

func TestSecondServerOnOneSQLiteFileIsRefused(t *testing.T) {
	t.Parallel()
	in := install(t, dbtest.SQLite(t))
	in.serve("")
	_, err := in.site.Run("serve", "--listen", "127.0.0.1:0")
	assert.ErrorContains(t, err, "another server is using")
}
