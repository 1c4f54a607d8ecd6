package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

func roles(req llmtest.Request) string {
	var all []string
	for _, m := range req.Messages {
		all = append(all, m.Role)
	}
	return strings.Join(all, " ")
}

func TestEveryTurnEndsWithTheAssistantHoweverItEnded(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		run := s.Ask(apptest.Refund("5000"))
		chat := run.ConversationID
		s.Decide("manager", run.Calls[0].ID, apptest.Reject(""))
		s.Continuation(run.ID)

		s.Model.Script(calling(apptest.Refund("6000")), llmtest.Step{Status: 401})
		require.Equal(t, approval.RunPaused, s.Say("customer", chat, "Try 6000.").Status)
		require.Equal(t, approval.RunFailed, s.Say("customer", chat, "Forget it.").Status)
		assert.Equal(t, approval.RunCompleted, s.Say("customer", chat, "Hello?").Status)
		assert.Equal(t, "user assistant tool assistant user assistant tool assistant user assistant user", roles(lastRequest(s.Model)))

		_, transcript, err := s.Inbox.ChatExcerpt(t.Context(), s.Actor("customer"), chat, 0)
		require.NoError(t, err)
		assert.Len(t, transcript.Entries, 7, "the record has only what was said")
	})
}

// takingAtMost makes the model refuse a longer request, as providers do.
func takingAtMost(model *llmtest.Server, bytes int) {
	model.Respond(func(req llmtest.Request) llmtest.Step {
		if len(req.Body) > bytes {
			return llmtest.Step{Status: 400, Error: "This request exceeds the model's maximum context length."}
		}
		return llmtest.Step{Text: "Done."}
	})
}

func answering(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func TestAResultThatIsTooLongForTheModelIsShortenedOnlyInTheRequest(t *testing.T) {
	everywhere(t, func(t *testing.T, w *apptest.World) {
		s := start(w)
		output := strings.Repeat("a long row ", 6500)
		s.Shop.Handle("issue_refund", answering(output))
		takingAtMost(s.Model, 50_000)
		run := s.Ask(apptest.Refund("5000"))
		s.Decide("manager", run.Calls[0].ID, apptest.Approve())
		assert.Equal(t, "Done.", s.Continuation(run.ID).Text)
		assert.Regexp(t, `^a long row .*\n\[Shortened`, lastRequest(s.Model).Results()[0])
		assert.Equal(t, output, s.Call(run.Calls[0].ID).Result)

		assert.Equal(t, "Done.", s.Say("customer", run.ConversationID, "Thanks.").Text)
		assert.Equal(t, "Please help.", lastRequest(s.Model).Messages[0].Text)
		assert.Len(t, s.Shop.Ledger(), 1)
	})
}

func TestALateResultIsShortenedToo(t *testing.T) {
	s := start(oneWorld(t), support("on_new_message: keep, context_tokens: 4000"))
	s.Shop.Handle("issue_refund", answering(strings.Repeat("a long row ", 6500)))
	run := s.Ask(apptest.Refund("5000"), apptest.Refund("6000"))
	s.Say("customer", run.ConversationID, "Any news?")
	s.Decide("manager", run.Calls[0].ID, apptest.Approve())
	s.Decide("manager", run.Calls[1].ID, apptest.Reject("One is enough."))
	assert.Equal(t, "Done.", s.Continuation(run.ID).Text)
	assert.Regexp(t, `(?s)approved, succeeded.*rejected, not_run.*a long row.*\[Shortened`, lastRequest(s.Model).Last().Text)
}

func TestAKnownWindowIsKeptToBeforeAsking(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, support("context_tokens: 8000"))
		chat := ""
		for i := range 60 { // more than a page of messages
			chat = s.Say("customer", chat, fmt.Sprint("Message ", i, strings.Repeat(" and so on", 10))).ConversationID
			assert.Len(t, s.Model.Requests(), i+1)
		}
		req := lastRequest(s.Model)
		assert.Less(t, len(req.Body), 8000*3)
		assert.Regexp(t, `^\[Earlier messages were left out.*\n\nMessage [1-5]\d* `, req.Messages[0].Text)
		assert.Greater(t, len(req.Messages), 100)

		s.Say("customer", chat, strings.Repeat("A pasted page. ", 4000))
		assert.Regexp(t, `(?s)\n\nA pasted page.*\[Shortened`, lastRequest(s.Model).Messages[0].Text)
	})
}

func TestAWindowThatTheToolsFillIsNamed(t *testing.T) {
	s := start(oneWorld(t), support("context_tokens: 512, instructions: "+strings.Repeat("Be kind. ", 100)))
	assert.Contains(t, s.Say("customer", "", "Hello.").Error, "context_tokens")
	assert.Empty(t, s.Model.Requests())
}

func TestARequestIsBoundedWithNoSetting(t *testing.T) {
	s := start(oneWorld(t))
	s.Shop.Handle("lookup_order", answering(strings.Repeat("x", approval.MaxResult)))
	s.Model.Script(calling(lookup(), lookup(), lookup(), lookup()), calling(lookup()))
	run := s.Say("customer", "", "Look.")
	assert.Equal(t, approval.RunCompleted, run.Status)
	assert.Less(t, len(lastRequest(s.Model).Body), 3<<20)
	assert.Len(t, lastRequest(s.Model).Results(), 5)
	assert.Len(t, run.Calls[0].Result, approval.MaxResult)
}

func TestNoSchemaSpoilsTheRequest(t *testing.T) {
	eachFormat(t, func(t *testing.T, w *apptest.World) {
		s := start(w, support("tools: [search, either, close_account]"), `
tools:
  search:
    parameters: {required: [$top], properties: {$top: {type: number}, "metadata[order]": {type: string}, tags: {type: array}}}
    http: {url: "${SHOP_URL}/search"}
  either:
    parameters: {oneOf: [{properties: {by_email: {type: string}}}, {properties: {by_id: {type: integer}}}]}
    http: {url: "${SHOP_URL}/either"}`)
		s.Model.Respond(func(req llmtest.Request) llmtest.Step {
			if len(req.Messages) > 1 {
				return llmtest.Step{Text: "Done."}
			}
			top, order := regexp.MustCompile(`"top_\w+"`).Find(req.Body), regexp.MustCompile(`"metadata_order_\w+"`).Find(req.Body)
			return calling(llmtest.Call{Name: "search", Arguments: fmt.Sprintf(`{%s:500.10,%s:"A1"}`, top, order)})
		})
		run := s.Say("customer", "", "Search.")
		require.Equal(t, approval.RunPaused, run.Status, run.Error)
		const meant = `{"$top":500.10,"metadata[order]":"A1"}`
		assert.EqualValues(t, meant, run.Calls[0].Arguments)
		s.Decide("director", run.Calls[0].ID, apptest.Approve())
		assert.Equal(t, "Done.", s.Continuation(run.ID).Text)
		assert.Equal(t, []string{meant}, s.Shop.Bodies())
		assert.Regexp(t, `oneOf.*"by_email":{"type":"string"}`, string(lastRequest(s.Model).Body), "the model still learns of the constraint")
	})
}

func TestTooManyToolsAreNamedOnlyWhereTheyAreRefused(t *testing.T) {
	var tools []string
	for i := range 129 {
		tools = append(tools, fmt.Sprintf(`t%d: {http: {url: "${SHOP_URL}/t"}}`, i))
	}
	overlays := []string{"tools: {" + strings.Join(tools, ",") + "}", support("tools: [t*]")}
	assert.Equal(t, "Done.", start(oneWorld(t), overlays...).Say("customer", "", "Hello.").Text)

	s := apptest.New(t, dbtest.SQLite(t), overlays...)
	assert.Regexp(t, "too many tools.*128", s.Say("customer", "", "Hello.").Error)
	assert.Len(t, s.Model.Refusals(), 1)
}

func TestEachModelGetsItsOwnOptions(t *testing.T) {
	s := start(oneWorld(t), support("options: {temperature: 0, top_k: 5}, models: [main/first, {model: main/second, options: {top_k: null, top_p: 0.5}}]"))
	s.Model.Script(slices.Repeat([]llmtest.Step{{Status: 529}}, 3)...) // with a fallback left, these take a second
	assert.Equal(t, "main/second", s.Say("customer", "", "Hello.").Model)
	got := sent(s.Model, func(req llmtest.Request) string {
		var body map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(req.Body, &body))
		return fmt.Sprintf("%s,%s,%s", body["temperature"], body["top_k"], body["top_p"])
	})
	assert.Equal(t, []string{"0,5,", "0,,0.5"}, slices.Compact(got))
}
