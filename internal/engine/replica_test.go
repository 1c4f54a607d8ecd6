package engine_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

const twoAboveTenThousand = `
rules:
  - {name: huge, tools: [issue_refund], when: args.amount > 10000, then: review, approvals: 2}
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review}
  - {name: routine, tools: ["*"], then: allow}`

// rollingDeploy returns a server, and one that started after it with a changed configuration.
func rollingDeploy(t *testing.T, change string) (old, current *apptest.Stack) {
	t.Parallel()
	old = apptest.New(t, dbtest.Postgres(t))
	return old, old.Replica(change)
}

func awaitBehind(s *apptest.Stack, behind bool) {
	s.T.Helper()
	apptest.Eventually(s.T, "/readyz says where it stands", func() bool { return strings.Contains(readyz(s), "behind") == behind })
}

func readyz(s *apptest.Stack) string {
	res, err := http.Get(s.URL + "/readyz")
	require.NoError(s.T, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	require.NoError(s.T, err)
	require.Equal(s.T, http.StatusOK, res.StatusCode, "%s", text)
	return string(text)
}

func TestAReplicaThatIsBehindNeverLowersARequirement(t *testing.T) {
	old, current := rollingDeploy(t, twoAboveTenThousand)
	c := current.Propose("customer", "issue_refund", apptest.RefundOf("15000"))
	_, err := old.Client("manager").Decide(t.Context(), c.ID, apptest.Edit(apptest.RefundOf("19000")))
	refused(t, approval.Unavailable, err)
	assert.ErrorContains(t, err, "503")
	assert.ErrorContains(t, err, "behind")

	assert.Equal(t, approval.Pending, old.Decide("manager", c.ID, apptest.Approve()).Decision)
	old.Decide("manager2", c.ID, apptest.Approve())
	assert.Equal(t, approval.Succeeded, current.Finished(c.ID).Outcome)

	// What it takes by its own rules still meets the new ones before it runs.
	c = old.Propose("customer", "issue_refund", apptest.RefundOf("16000"))
	old.Decide("manager", c.ID, apptest.Approve())
	assert.Equal(t, approval.NotRun, current.Finished(c.ID).Outcome)
	assert.Equal(t, []string{apptest.RefundOf("15000")}, old.Shop.Bodies())
}

func TestAReplicaThatIsBehindLeavesNewToolsAndAgentsToTheOthers(t *testing.T) {
	old, current := rollingDeploy(t, `
tools: {give_credit: {parameters: {type: object}, http: {url: "${SHOP_URL}/give_credit"}}}
agents: {billing: {tools: [give_credit]}, sales: {models: [main/scripted], tools: [give_credit]}}`)
	old.Model.Respond(func(llmtest.Request) llmtest.Step { return llmtest.Step{Text: "Hello."} })
	for range 20 {
		c := current.Propose("customer", "give_credit", `{}`)
		current.Decide("director", c.ID, apptest.Approve())
		require.Equal(t, approval.Succeeded, current.Finished(c.ID).Outcome)

		run, err := current.Conversations.Send(t.Context(), current.Actor("customer"), conversation.Message{Agent: "sales", Text: "Hi"})
		require.NoError(t, err)
		require.Equal(t, approval.RunCompleted, current.Await(run.ID).Status)
	}
	_, _, err := old.Engine.Propose(t.Context(), old.Actor("customer"), engine.Proposal{Agent: "billing", Tool: "give_credit", Arguments: `{}`})
	refused(t, approval.Unavailable, err)
	_, err = old.Conversations.Send(t.Context(), old.Actor("customer"), conversation.Message{Agent: "sales", Text: "Hi"})
	refused(t, approval.Unavailable, err)
}

func TestAReplicaSaysThatItIsBehindUntilItIsNot(t *testing.T) {
	old, current := rollingDeploy(t, twoAboveTenThousand)
	awaitBehind(old, true)
	assert.NotContains(t, readyz(current), "behind")

	old.Reload(twoAboveTenThousand)
	awaitBehind(old, false)
	awaitBehind(current, false)

	current.Reload(`rules: [{name: frozen, tools: ["*"], then: block}]`)
	awaitBehind(old, true)
	require.NoError(t, current.Stop()) // the deploy is rolled back
	awaitBehind(old, false)
	assert.Equal(t, approval.Succeeded, old.Finished(old.Propose("customer", "issue_refund", apptest.RefundOf("10")).ID).Outcome)
	apptest.Eventually(t, "the log says which rules are back", func() bool {
		var version string
		for _, e := range old.Events() {
			if e.Type == approval.EventConfigured {
				version = e.Subject
			}
		}
		return version == old.Policy.Snapshot().Version
	})
}

func TestAReplicaIsBehindAConfigurationThatItOnceHad(t *testing.T) {
	t.Parallel()
	const lax = `rules: [{name: routine, tools: ["*"], then: allow}]`
	second := apptest.New(t, dbtest.Postgres(t), twoAboveTenThousand)
	first := second.Replica(lax)
	second.Reload(lax)
	first.Reload(twoAboveTenThousand)
	refused(t, approval.Unavailable, second.Engine.Replica.RequireCurrent(t.Context(), second.Policy.Snapshot()))
}

func TestANewTotalCountsTheCallsThatAReplicaBehindTakes(t *testing.T) {
	old, current := rollingDeploy(t, splitRefunds)
	var ids []string
	for range 10 {
		ids = append(ids, old.Propose("customer", "issue_refund", apptest.RefundOf("1900")).ID)
	}
	for _, id := range ids {
		current.Finished(id)
	}
	assert.Len(t, old.Shop.Ledger(), 1)

	const other = `{"order":"B2","amount":2001}`
	old.Propose("customer", "issue_refund", other)
	apptest.Eventually(t, "the total has a call that only waits", func() bool {
		c, err := current.Engine.Explain(t.Context(), engine.Trial{Agent: "billing", Tool: "issue_refund", Arguments: other})
		require.NoError(t, err)
		return c.Total.Count == 2
	})
}

func TestATotalThatComesBackHasTheCallsOfTheTimeBetween(t *testing.T) {
	t.Parallel()
	old := apptest.New(t, dbtest.Postgres(t), splitRefunds)
	current := old.Replica(`rules: [{name: routine, tools: ["*"], then: allow}]`)
	awaitBehind(old, true)
	require.Equal(t, approval.Succeeded, current.Finished(current.Propose("customer", "issue_refund", apptest.RefundOf("1900")).ID).Outcome)
	old.Advance(time.Hour)
	require.NoError(t, current.Stop())
	awaitBehind(old, false)
	assert.Equal(t, approval.Pending, old.Propose("customer", "issue_refund", apptest.RefundOf("1900")).Decision)
}

func TestANewSchemaHoldsForACallThatAReplicaBehindTook(t *testing.T) {
	old, current := rollingDeploy(t, `tools: {issue_refund: {parameters: {properties: {amount: {maximum: 100}}}}}`)
	assert.Equal(t, approval.NotRun, current.Finished(old.Propose("customer", "issue_refund", apptest.RefundOf("1900")).ID).Outcome)
	assert.Empty(t, old.Shop.Ledger())
}

func TestARevokedGrantReleasesNothingOnAReplicaBehind(t *testing.T) {
	old, current := rollingDeploy(t, `roles: {manager: {approve: [{tools: [send_email]}]}}`)
	ctx, manager := t.Context(), old.Actor("manager")
	held := current.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	old.Decide("manager", held.ID, apptest.Approve())
	assert.Equal(t, approval.NotRun, current.Finished(held.ID).Outcome)

	old.Shop.Handle("issue_refund", apptest.Drop)
	lost := current.Finished(current.Propose("customer", "issue_refund", apptest.RefundOf("100")).ID)
	_, err := old.Engine.Settle(ctx, manager, lost.ID, apptest.Found(approval.Failed, "The bank has nothing."))
	refused(t, approval.Unavailable, err)

	require.NoError(t, old.Engine.Stop(ctx, old.Actor("admin"), approval.StopTool, "issue_refund", "Fraud."))
	refused(t, approval.Unavailable, old.Engine.Lift(ctx, manager, approval.StopTool, "issue_refund"))
}

func TestAReplicaThatIsBehindRefusesNothingByItsOwnConfiguration(t *testing.T) {
	t.Parallel()
	old := apptest.New(t, dbtest.Postgres(t), `rules: [{name: frozen, tools: [issue_refund], then: block}]`)
	current := old.Replica(`{rules: [], roles: {manager: {approve: [{tools: [send_wire]}]}}}`)
	_, _, err := old.Engine.Propose(t.Context(), old.Actor("customer"), engine.Proposal{Agent: "billing", Tool: "issue_refund", Arguments: apptest.RefundOf("10")})
	refused(t, approval.Unavailable, err)

	held := current.Propose("customer", "send_wire", `{"amount":5}`)
	refused(t, approval.Unavailable, decide(old, "manager", held.ID, apptest.Approve()))
	refused(t, approval.Unavailable, decide(old, "manager", held.ID, apptest.Edit(`{"amount":4}`)))
	assert.Equal(t, []approval.EventType{approval.EventProposed}, old.History(held.ID))
}

// A replica whose row is there but silent stands in for one that could not reach the database, and then for one that crashed.
func TestOnlySilenceBesideOnesOwnBeatsMeansThatAReplicaIsGone(t *testing.T) {
	old, current := rollingDeploy(t, twoAboveTenThousand)
	awaitBehind(old, true)
	raw, ctx, replica := old.Database.Raw(t), t.Context(), old.Engine.Replica
	_, err := raw.Exec(`INSERT INTO replicas SELECT 'silent', fingerprint, turn + 1, seen_at FROM replicas ORDER BY turn DESC LIMIT 1`)
	require.NoError(t, err)
	require.NoError(t, current.Stop())
	isCurrentAfter := func(d time.Duration) bool {
		old.Advance(d)
		require.NoError(t, replica.Beat(ctx))
		require.NoError(t, replica.CatchUp(ctx))
		return replica.RequireCurrent(ctx, old.Policy.Snapshot()) == nil
	}
	assert.False(t, isCurrentAfter(time.Minute), "nobody has beaten for a minute")
	for range 15 {
		isCurrentAfter(time.Second)
	}
	assert.True(t, isCurrentAfter(time.Second))
}
