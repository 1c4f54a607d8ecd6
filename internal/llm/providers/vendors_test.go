package providers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

func TestResponsesAreNeitherStoredNorStrict(t *testing.T) {
	f := newFixture(t, config.OpenAI)
	f.step()
	assert.Equal(t, "false", f.field("store"))
	assert.Contains(t, f.field("tools"), `"strict":false`)
}

func TestResponsesErrorEventsInEveryShape(t *testing.T) {
	f := newFixture(t, config.OpenAI)
	for event, want := range map[string]llm.Cause{
		`{"type":"error","code":"rate_limit_exceeded","message":"Slow down."}`:                                llm.RateLimited,
		`{"type":"error","error":{"code":"context_length_exceeded","message":"Too much."}}`:                   llm.ContextTooLong,
		`{"type":"response.failed","response":{"error":{"code":"insufficient_quota","message":"Pay."}}}`:      llm.NoQuota,
		`{"type":"response.failed","response":{"error":null}}`:                                                llm.Unavailable,
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`:        llm.Refused,
		`{"type":"response.output_item.done","item":{"type":"function_call","name":"refund","call_id":"c1"}}`: llm.CutOff,
	} {
		assert.Equal(t, want, f.failure(events(event)).Cause, event)
	}
}

func TestResponsesReplayKeepsPhaseAndDropsDanglingReasoning(t *testing.T) {
	const message = `{"content":[{"type":"output_text","text":"Hi."}],"id":"msg_1","phase":"final_answer","role":"assistant","type":"message"}`
	f := newFixture(t, config.OpenAI)
	f.step(events(
		`{"type":"response.output_item.done","item":`+message+`}`,
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"x"}}`,
		`{"type":"response.completed","response":{}}`,
	))
	f.say("Hello.")
	f.step()
	assert.Contains(t, f.field("input"), message)
	assert.NotContains(t, f.field("input"), "rs_1")
}

// replayed returns the request that follows a step, whether or not the strict server could have made that step.
func (f *fixture) replayed(step llmtest.Step) string {
	f.step(step)
	return string(capture(f.t, f.provider.Kind, f.req))
}

const (
	messageStart = `{"type":"message_start","message":{"role":"assistant","content":[],"usage":{"input_tokens":1}}}`
	messageStop  = `{"type":"message_stop"}`
	toolStart    = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"t1","name":"refund","input":{}}}`
)

func stopReason(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":1}}`
}

func TestAnthropicEmptyAndRedactedThinkingGoBackInOrder(t *testing.T) {
	sent := newFixture(t, config.Anthropic).replayed(events(messageStart,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"b3BhcXVl"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"t1","name":"refund","input":{}}}`,
		stopReason("tool_use"), messageStop))
	assert.Contains(t, sent, `[{"signature":"c2ln","thinking":"","type":"thinking"},{"data":"b3BhcXVl","type":"redacted_thinking"},{"id":"t1"`)
}

func TestAnthropicStopReasons(t *testing.T) {
	f := newFixture(t, config.Anthropic)
	assert.Equal(t, llm.ContextTooLong, f.failure(events(messageStart, toolStart, stopReason("model_context_window_exceeded"), messageStop)).Cause)
	assert.Equal(t, llm.CutOff, f.failure(events(messageStart, toolStart, messageStop)).Cause)
	assert.Equal(t, llm.CutOff, f.failure(events(messageStart, toolStart, stopReason("tool_use"))).Cause)
	assert.Len(t, f.step(events(messageStart, toolStart, stopReason("end_turn"), messageStop)).Calls, 1, "calls are told from the content")
}

func TestAnthropicThinking(t *testing.T) {
	f := newFixture(t, config.Anthropic)
	f.step()
	assert.Empty(t, f.field("thinking"), "omitted unless configured")

	f.say("Think.")
	f.req.Options = options(t, `{"thinking":{"type":"enabled","budget_tokens":10000}}`)
	f.req.Choice = approval.ToolChoice{Mode: approval.ChoiceRequired}
	f.step(reasoned("Hm."))
	assert.Len(t, f.Refusals(), 1, "thinking rules out a forced choice")
	assert.Equal(t, "18192", f.field("max_tokens"))

	f.req.Choice = approval.ToolChoice{}
	f.step(refund(`{}`))
	assert.NotEmpty(t, f.field("thinking"))

	f.forgetNative()
	f.step()
	assert.Empty(t, f.field("thinking"), "off for a turn that has lost its thinking")

	f.say("Again.")
	f.step()
	assert.NotEmpty(t, f.field("thinking"))
}

func geminiChunk(parts, finish string) string {
	return `{"candidates":[{"content":{"role":"model","parts":[` + parts + `]},"finishReason":"` + finish + `"}]}`
}

func TestGeminiSignaturesStayOnTheirParts(t *testing.T) {
	sent := newFixture(t, config.Gemini).replayed(events(
		geminiChunk(`{"text":"On"}`, ""), geminiChunk(`{"text":" it."},{"text":"","thoughtSignature":"b25l"}`, ""),
		geminiChunk(`{"functionCall":{"name":"lookup"},"thoughtSignature":"dHdv"},{"functionCall":{"name":"refund","args":{}}},{"text":""}`, "STOP"),
	))
	assert.Contains(t, sent, `"parts":[{"text":"On it."},{"text":"","thoughtSignature":"b25l"},`+
		`{"functionCall":{"name":"lookup","args":{}},"thoughtSignature":"dHdv"},{"functionCall":{"name":"refund","args":{}}}]`)
	assert.NotContains(t, sent, `"id"`, "an id is echoed only if one came")
}

func TestGeminiFailuresInsideAStream(t *testing.T) {
	f := newFixture(t, config.Gemini)
	const call = `{"functionCall":{"name":"refund","args":{}}}`
	for event, want := range map[string]llm.Cause{
		geminiChunk(call, "MALFORMED_FUNCTION_CALL"):   llm.MalformedCall,
		geminiChunk(call, "RECITATION"):                llm.Refused,
		geminiChunk(call, "MISSING_THOUGHT_SIGNATURE"): llm.ReplayRefused,
		geminiChunk(call, ""):                          llm.CutOff,
		`{"promptFeedback":{"blockReason":"SAFETY"}}`:  llm.Refused,
	} {
		assert.Equal(t, want, f.failure(events(event)).Cause, event)
	}
}

func TestGeminiOptionsFindTheirPlace(t *testing.T) {
	f := newFixture(t, config.Gemini)
	f.req.Options = options(t, `{"temperature":0,"generationConfig":{"thinkingConfig":{"thinkingBudget":0}},"safetySettings":[]}`)
	f.step()
	assert.JSONEq(t, `{"temperature":0,"thinkingConfig":{"thinkingBudget":0}}`, f.field("generationConfig"))
	assert.Equal(t, "[]", f.field("safetySettings"))
	assert.Contains(t, f.field("tools"), "parametersJsonSchema")
}
