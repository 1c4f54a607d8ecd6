package providers_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

func reasoned(reasoning string) llmtest.Step {
	return llmtest.Step{Reasoning: reasoning, Text: "On it.", Calls: []llmtest.Call{{Name: "refund", Arguments: `{"amount":500.10}`}, {Name: "lookup"}}}
}

func reasonings(req llmtest.Request) []string {
	var all []string
	for _, m := range req.Messages {
		if m.Role == "assistant" {
			all = append(all, m.Reasoning)
		}
	}
	return all
}

func (f *fixture) forgetNative() {
	for i := range f.req.Messages {
		f.req.Messages[i].Native = nil
	}
}

func TestSignedReasoningGoesBackUnchanged(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.step(reasoned("First <look>."))
		f.step(reasoned("Then \u202e pay."))
		f.step(llmtest.Step{Reasoning: "All done.", Text: "Refunded."})
		f.say("Thanks.")
		f.step()
		assert.Equal(t, []string{"First <look>.", "Then \u202e pay.", "All done."}, reasonings(f.last()))
		assert.Equal(t, "On it.", f.last().Messages[1].Text)
	})
}

func TestAnyProviderTakesOverAnothersHistory(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.step(reasoned("Signed elsewhere."))
		f.forgetNative()
		for _, kind := range llmtest.Kinds() {
			other := newFixture(t, kind)
			other.req.Messages = f.req.Messages[:2:2]
			other.step()
			assert.Equal(t, []string{""}, reasonings(other.last()))
			assert.Equal(t, `{"amount":500.10}`, other.last().Messages[1].Calls[0].Arguments)
			assert.Equal(t, []string{"result 0", "result 1"}, other.last().Results())
		}
	})
}

func TestARefusedSignatureIsAskedOnceMoreInNeutralForm(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.step(reasoned("Signed with a key that has since changed."))
		if f.provider.Kind == config.OpenAICompatible { // has no signatures for its server to check
			f.Script(llmtest.Step{Status: 400, Error: "Invalid signature in reasoning_details."})
		}
		f.req.Model = "m2"
		f.step()
		assert.Equal(t, []string{""}, reasonings(f.last()))
		assert.Len(t, f.last().Results(), 2)
		assert.Equal(t, 3, len(f.Requests())+len(f.Refusals()))
		assert.NotEmpty(t, f.req.Messages[1].Native, "the caller's history is left alone")
	})
}

func TestADamagedNativeFormFallsBackToTheNeutralOne(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.step(refund(`{}`))
		f.req.Messages[1].Native = json.RawMessage(`"`)
		f.step()
		assert.Equal(t, []string{"result 0"}, f.last().Results())
	})
}

func TestAbsentAndRepeatedIDsStaySeparateCalls(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		step := llmtest.Step{Reasoning: "Four.", Calls: []llmtest.Call{
			{ID: "same", Name: "refund"}, {ID: "same", Name: "refund"}, {NoID: true, Name: "refund"}, {NoID: true, Name: "refund"},
		}}
		assert.Len(t, f.step(step).Calls, 4)
		assert.Len(t, f.step(step).Calls, 4)
		first := f.last().Messages[1]
		f.step()
		assert.Len(t, f.last().Results(), 8)
		assert.Equal(t, "same", first.Calls[0].ID, "what came is sent back where it can be")
		assert.Equal(t, first, f.last().Messages[1], "made-up ids do not change between requests")
	})
}

func TestWhatAModelGotWrongDoesNotBreakTheConversation(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		calls := []llmtest.Call{{Name: "shop.refund now!"}, {Name: strings.Repeat("x", 200)}}
		if f.provider.Kind != config.Gemini { // whose wire cannot carry these
			for _, arguments := range []string{`{"amount": 50`, `[]`, `null`, "{}\u00a0"} {
				calls = append(calls, llmtest.Call{Name: "refund", Arguments: arguments})
			}
		}
		reply := f.step(llmtest.Step{Text: " \n", Calls: calls})
		require.Len(t, reply.Calls, len(calls))
		for i, c := range calls[2:] {
			assert.Equal(t, c.Arguments, reply.Calls[2+i].Arguments, "the gate must see what the model wrote")
		}
		f.step()
		assert.Len(t, f.last().Results(), len(calls))
		f.say("Well?")
		f.forgetNative()
		f.step()
		assert.Len(t, f.last().Results(), len(calls))
	})
}

func TestGapsInAHistoryAreBridged(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.step(llmtest.Step{Reasoning: "Nothing to say."})
		f.say("Hello?")
		f.step(llmtest.Step{Calls: []llmtest.Call{{Name: "refund"}, {Name: "lookup"}}})
		calls := f.req.Messages[3].Calls
		calls[0].Result, calls[1].Result = approval.ModelResult{}, approval.ModelResult{Text: "It broke.", Failed: true}
		f.say("Any news?")
		f.say(" ")
		f.req.Instructions, f.req.Tools = "", nil
		f.step()

		var roles []string
		for _, m := range f.last().Messages {
			roles = append(roles, m.Role)
		}
		assert.Equal(t, []string{"user", "assistant", "user", "assistant", "tool", "tool", "assistant", "user", "assistant", "user"}, roles)
		assert.Equal(t, []string{"(no output)", "It broke."}, f.last().Results())
		marksFailures := f.provider.Kind == config.Anthropic || f.provider.Kind == config.Gemini
		assert.Equal(t, marksFailures, f.last().Messages[5].Failed)
	})
}

func TestAnotherProvidersIDsAreReplacedWhereTheyWouldBeRefused(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.req.Messages = append(f.req.Messages, answered(llm.Reply{Calls: []approval.ModelCall{
			{ProviderID: "functions.refund:0", Name: "refund", Arguments: "{}"},
			{ProviderID: strings.Repeat("long", 30), Name: "refund", Arguments: "{}"},
		}}))
		f.step()
		assert.Len(t, f.last().Results(), 2)
	})
}

func TestArgumentsBesideASpaceThatJSONLacksDoNotBreakTheConversation(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		for _, arguments := range []string{"{}\u00a0", "\f{}"} {
			call := approval.ModelCall{ProviderID: "call_1", Name: "issue_refund", Arguments: arguments}
			f.req.Messages = append(f.req.Messages, answered(llm.Reply{Calls: []approval.ModelCall{call}}))
			assert.Equal(t, "Sorry.", f.step(llmtest.Step{Text: "Sorry."}).Text)
		}
	})
}
