package providers_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

const chatEnd = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

func TestThinkingInTheTextIsKeptFromTheAnswer(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		reply := f.step(llmtest.Step{Text: "<think>Too much?</think>\nOn it.", Calls: refund(`{}`).Calls})
		assert.Equal(t, "On it.", reply.Text)
		assert.Equal(t, []string{"On it."}, f.drafts)
		f.step()
		assert.Contains(t, f.last().Messages[1].Text, "Too much?", "its own model gets the step back as it came")
	})
}

func TestContentAsAListOfParts(t *testing.T) {
	const thought = `{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}`
	f := newFixture(t, config.OpenAICompatible)
	reply := f.step(events(
		`{"choices":[{"delta":{"content":[`+thought+`,{"type":"reference","reference_ids":[1]}]}}]}`,
		`{"choices":[{"delta":{"content":[{"type":"text","text":"On"}]}}]}`, `{"choices":[{"delta":{"content":" it."}}]}`, chatEnd))
	assert.Equal(t, "On it.", reply.Text)
	assert.Equal(t, []string{"On", "On it."}, f.drafts)
	f.say("Thanks.")
	f.step()
	assert.Contains(t, f.field("messages"), `"content":[`+thought+`,{"type":"text","text":"On it."}]`)
}

func TestArgumentsInAStringAreUnwrappedOnce(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		const twice = `"\"{\\\"amount\\\":1}\""`
		reply := f.step(llmtest.Step{Calls: []llmtest.Call{
			{Name: "refund", Arguments: `"{\"amount\":500.10,\"amount\":1}"`}, {Name: "refund", Arguments: twice}, {Name: "refund", Arguments: `"[]"`},
		}})
		assert.Equal(t, []string{`refund({"amount":500.10,"amount":1})`, `refund(` + twice + `)`, `refund("[]")`}, written(reply))
		f.step()
	})
}

func TestResponsesItemsOfOtherTypesArePassedOver(t *testing.T) {
	done := func(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }
	f := newFixture(t, config.OpenAI)
	reply := f.step(events(
		`{"type":"response.shell_call_output_content.delta","delta":{"stdout":"x"},"error":{"code":1}}`,
		done(`{"type":"tool_search_call","status":"incomplete","arguments":{"q":1},"content":"text","name":5}`),
		done(`{"type":"function_call","call_id":"c1","name":"refund","arguments":{"amount":500.10}}`),
		`{"type":"response.completed","response":{}}`))
	assert.Equal(t, []string{`refund({"amount":500.10})`}, written(reply))

	f.step() // the strict server takes no such item back
	assert.Len(t, f.Refusals(), 1)
	assert.NotContains(t, f.field("input"), "tool_search_call")
}

func TestAMalformedCallIsAskedForAgain(t *testing.T) {
	for kind, report := range map[config.ProviderKind]llmtest.Step{
		config.Gemini:           events(geminiChunk("", "MALFORMED_FUNCTION_CALL")),
		config.OpenAICompatible: {Status: 400, Error: "tool_use_failed"},
	} {
		f := newFixture(t, kind)
		assert.Len(t, f.step(report, refund(`{}`)).Calls, 1, kind)
	}
}

func TestReasoningAndCachedTokensAreCountedOnce(t *testing.T) {
	chat := func(usage string) llmtest.Step { return events(chatEnd, `{"usage":{"prompt_tokens":100,`+usage+`}}`) }
	want := llm.Tokens{Input: 100, CacheRead: 60, Output: 50}
	for name, c := range map[string]struct {
		kind config.ProviderKind
		step llmtest.Step
	}{
		"inside the output": {config.OpenAICompatible, chat(`"completion_tokens":50,"total_tokens":150,"prompt_cache_hit_tokens":60,"completion_tokens_details":{"reasoning_tokens":20}`)},
		"beside it":         {config.OpenAICompatible, chat(`"completion_tokens":30,"total_tokens":150,"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}`)},
		"with no total":     {config.OpenAICompatible, chat(`"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":40}`)},
		"responses": {config.OpenAI, events(`{"type":"response.completed","response":{"usage":` +
			`{"input_tokens":100,"output_tokens":30,"total_tokens":150,"input_tokens_details":{"cached_tokens":60}}}}`)},
		"messages": {config.Anthropic, events(`{"type":"message_start","message":{"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":1}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":50}}`, messageStop)},
		"gemini": {config.Gemini, events(`{"candidates":[{"finishReason":"STOP"}],"usageMetadata":` +
			`{"promptTokenCount":100,"cachedContentTokenCount":60,"candidatesTokenCount":30,"thoughtsTokenCount":20}}`)},
	} {
		assert.Equal(t, want, newFixture(t, c.kind).step(c.step).Tokens, name)
	}
}

func TestAttemptsThatFailAreCountedIfTheyAreBilled(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.Script(llmtest.Step{Text: "On and on", Truncated: true})
		_, err := f.ask()
		require.Error(t, err)
		assert.EqualValues(t, llmtest.OutputTokens, f.usage.Reported.Output)
		assert.Zero(t, f.usage.Estimated)

		f.step(llmtest.Step{Status: 503, RetryAfter: "0.001"})
		assert.Zero(t, f.usage.Estimated)

		f.say("More.")
		f.step(llmtest.Step{Text: "Half of", CutOff: true})
		assert.EqualValues(t, llmtest.InputTokens, f.usage.Reported.Input)
		assert.Positive(t, f.usage.Estimated.Input*f.usage.Estimated.Output)
	})
}

func TestMistralGetsIDsOfItsOwnKindOnDemand(t *testing.T) {
	f := newFixture(t, config.OpenAICompatible)
	f.Respond(func(req llmtest.Request) llmtest.Step {
		if !regexp.MustCompile(`^[A-Za-z0-9]{9}$`).MatchString(req.Last().CallID) {
			return llmtest.Step{Status: 400, Error: "Tool call id was " + req.Last().CallID + " but must be a-z, A-Z, 0-9, with a length of 9."}
		}
		return llmtest.Step{Text: "Done."}
	})
	f.req.Messages = append(f.req.Messages, answered(llm.Reply{Calls: []approval.ModelCall{{ProviderID: "toolu_01", Name: "refund", Arguments: "{}"}}}))
	assert.Equal(t, "Done.", f.step().Text)
}

func TestAnthropicIsAskedToCache(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral"}`
	f := newFixture(t, config.Anthropic)
	f.step(refund(`{}`))
	f.step()
	assert.Contains(t, f.field("system"), mark)
	assert.True(t, strings.HasSuffix(f.field("messages"), mark+"}]}]"), f.field("messages"))
	assert.Equal(t, 2, strings.Count(string(f.last().Body), "cache_control"))

	f.say("Thanks.")
	f.req.Options = options(t, `{"cache_control":null}`)
	f.step()
	assert.NotContains(t, string(f.last().Body), "cache_control")
}
