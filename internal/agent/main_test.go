package agent_test

import (
	"testing"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
	"countersign/internal/llm/providers"
	"countersign/internal/server"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// eachFormat runs a test with every wire format, on SQLite.
func eachFormat(t *testing.T, test func(t *testing.T, w *apptest.World)) {
	t.Parallel()
	for _, kind := range llmtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, apptest.NewWorld(t, dbtest.SQLite(t), kind))
		})
	}
}

// everywhere also runs it with Chat Completions on PostgreSQL.
func everywhere(t *testing.T, test func(t *testing.T, w *apptest.World)) {
	eachFormat(t, test)
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, apptest.NewWorld(t, dbtest.Postgres(t), config.OpenAICompatible))
	})
}

// oneWorld is for a test that depends on neither the format nor the database.
func oneWorld(t *testing.T) *apptest.World {
	t.Parallel()
	return apptest.NewWorld(t, dbtest.SQLite(t), config.Anthropic)
}

func start(w *apptest.World, overlays ...string) *apptest.Stack {
	return w.Start(server.Options{NewModel: providers.New}, overlays...)
}

// support is an overlay that changes the agent's settings.
func support(settings string) string { return "agents: {support: {" + settings + "}}" }

func lookup() llmtest.Call { return llmtest.Call{Name: "lookup_order", Arguments: `{"order":"A1"}`} }

func calling(calls ...llmtest.Call) llmtest.Step { return llmtest.Step{Calls: calls} }

// sent returns one thing about each request that a model got.
func sent(model *llmtest.Server, of func(llmtest.Request) string) []string {
	var all []string
	for _, req := range model.Requests() {
		all = append(all, of(req))
	}
	return all
}

func choice(req llmtest.Request) string { return req.Choice }

func modelName(req llmtest.Request) string { return req.Model }

func lastRequest(model *llmtest.Server) llmtest.Request {
	requests := model.Requests()
	return requests[len(requests)-1]
}

// reasonings returns the reasoning that came back with each step: "" for one in neutral form.
func reasonings(req llmtest.Request) []string {
	var all []string
	for _, m := range req.Messages {
		if m.Role == "assistant" {
			all = append(all, m.Reasoning)
		}
	}
	return all
}
