package agent_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

// At these prices a scripted response costs 0.02.
const prices = "providers: {main: {prices: {scripted: {input: 1000, output: 2000}}}}"

func cost(run approval.Run) string { return run.Usage.Cost.Decimal().String() }

func hello(t *testing.T, s *apptest.Stack, name string) (approval.Run, error) {
	return s.Client(name).Waiting().Send(t.Context(), apptest.NewRun{Agent: "support", Message: "Hello."})
}

func assertOverBudget(t *testing.T, _ approval.Run, err error) {
	t.Helper()
	var problem *apptest.Problem
	require.ErrorAs(t, err, &problem)
	assert.Equal(t, []any{http.StatusTooManyRequests, approval.OverBudget}, []any{problem.Status, problem.Code})
}

func refusesHello(t *testing.T, s *apptest.Stack, name string) {
	t.Helper()
	run, err := hello(t, s, name)
	assertOverBudget(t, run, err)
}

func TestARunHasACostOnlyWithAPrice(t *testing.T) {
	s := start(oneWorld(t))
	reply, err := s.Client("customer").Do(t.Context(), http.MethodPost, "/runs?wait", []byte(`{"agent":"support","message":"Hello."}`))
	require.NoError(t, err)
	assert.Contains(t, string(reply.Body), `"usage":{"input_tokens":10,"output_tokens":5,"cost":null}`)

	s.Restart("providers: {main: {prices: {scripted: {input: 3, output: 15, cached_input: 0.3}}}}")
	s.Model.Script(calling(lookup()))
	reply, err = s.Client("customer").Do(t.Context(), http.MethodPost, "/runs?wait", []byte(`{"agent":"support","message":"Hello."}`))
	require.NoError(t, err)
	assert.Contains(t, string(reply.Body), `"cost":0.0001884}`, "twice 6 new, 4 cached and 5 written tokens")
}

func TestResponsesThatAreNotUsedOrNotCountedStillCost(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), prices)
	for _, step := range []llmtest.Step{{Text: "On and on", Truncated: true}, {}} {
		s.Model.Script(step)
		run := s.Say("customer", "", "Hello.")
		assert.Equal(t, []any{approval.RunFailed, "0.02"}, []any{run.Status, cost(run)})
	}
	s.Model.Script(llmtest.Step{Status: 401})
	assert.Equal(t, "0", cost(s.Say("customer", "", "Hello.")))

	s.Restart(support("options: {stream_options: null}"))
	usage := s.Say("customer", "", "Hello.").Usage
	assert.Zero(t, usage.InputTokens)
	assert.Positive(t, usage.Spent())
}

func TestBudgetsAreKeptByRequesterAgentAndDay(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, prices, support("budget: {daily: 0.06, daily_per_requester: 0.03}"))
		other := s
		if db.URL != "" {
			other = s.Replica()
		}
		for range 2 {
			s.Advance(24*time.Hour - s.DB.Now().Sub(s.DB.Now().Truncate(24*time.Hour)) + time.Hour)
			s.Say("customer", "", "Hello.")
			other.Say("customer", "", "Hello.")
			refusesHello(t, s, "customer")
			s.Say("customer2", "", "Hello.")
			refusesHello(t, other, "manager")
		}
		assert.Len(t, s.Model.Requests(), 6)
	})
}

func TestAContinuationIsAnsweredOverBudgetButNoOtherRetryIs(t *testing.T) {
	s := start(oneWorld(t), prices, support("budget: {daily: 0.01}"))
	s.Model.Script(llmtest.Step{Status: 401})
	failed := s.Say("customer", "", "Hello.")
	paused := s.Ask(apptest.Refund("5000"))
	customer := s.Client("customer").Waiting()
	run, err := customer.Retry(t.Context(), failed.ID)
	assertOverBudget(t, run, err)
	run, err = customer.Send(t.Context(), apptest.NewRun{ConversationID: paused.ConversationID, Message: "Well?"})
	assertOverBudget(t, run, err)

	s.Model.Script(llmtest.Step{Status: 401})
	s.Decide("manager", paused.Calls[0].ID, apptest.Approve()) // the refused message withdrew nothing
	run, err = customer.Retry(t.Context(), s.Continuation(paused.ID).ID)
	require.NoError(t, err)
	assert.Equal(t, "Done.", run.Text)
	assert.Len(t, s.Shop.Ledger(), 1)
}

func TestErasureForgetsWhatARequesterCostButNotTheAgent(t *testing.T) {
	s := start(oneWorld(t), prices)
	s.Say("customer", "", "Hello.")
	_, err := s.Audit.Erase(t.Context(), apptest.Email("customer"))
	require.NoError(t, err)
	var requesters, agents int
	require.NoError(t, s.Database.Raw(t).QueryRow(`SELECT (SELECT count(*) FROM requester_costs), (SELECT count(*) FROM agent_costs)`).Scan(&requesters, &agents))
	assert.Equal(t, []int{0, 1}, []int{requesters, agents})
}
