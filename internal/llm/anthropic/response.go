package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// response is the SDK's accumulated message, and beside it each tool input as
// it was streamed: the SDK turns one that is not JSON into {}, which could run.
type response struct {
	message anthropic.Message
	inputs  map[int64][]byte
}

func read(events ssestream.Decoder, onText func(string)) (llm.Reply, error) {
	r := response{inputs: map[int64][]byte{}}
	for events.Next() {
		data := events.Event().Data
		if wire.Blank(string(data)) {
			continue
		}
		var e anthropic.MessageStreamEventUnion
		if err := json.Unmarshal(data, &e); err != nil {
			return llm.Reply{}, err
		}
		if e.Type == "error" || events.Event().Type == "error" {
			return llm.Reply{}, wire.StreamFailure(data)
		}
		if err := r.message.Accumulate(e); err != nil {
			return llm.Reply{}, err
		}
		switch {
		case e.Type == "message_stop":
			return r.reply()
		case e.Delta.Type == "text_delta":
			onText(e.Delta.Text)
		case e.Delta.Type == "input_json_delta":
			r.inputs[e.Index] = append(r.inputs[e.Index], e.Delta.PartialJSON...)
		}
	}
	return llm.Reply{}, cmp.Or[error](events.Err(), llm.Fail(llm.CutOff, "no message_stop"))
}

func (r *response) reply() (llm.Reply, error) {
	if cause := failure(r.message.StopReason); cause != "" {
		return llm.Reply{}, llm.Fail(cause, "stop reason: "+cmp.Or(string(r.message.StopReason), "none"))
	}
	usage := r.message.Usage
	reply := llm.Reply{Usage: approval.Usage{
		InputTokens:  usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens,
		OutputTokens: usage.OutputTokens,
	}}
	var text strings.Builder
	blocks := make([]json.RawMessage, len(r.message.Content))
	for i, b := range r.message.Content {
		blocks[i] = json.RawMessage(b.RawJSON())
		switch b.Type {
		case "text":
			text.WriteString(b.Text)
		case "tool_use":
			input := cmp.Or(string(r.inputs[int64(i)]), string(b.Input))
			reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: b.ID, Name: b.Name, Arguments: wire.Arguments(input)})
		}
	}
	var err error
	reply.Text = text.String()
	reply.Native, err = wire.Marshal(blocks)
	return reply, err
}

func failure(reason anthropic.StopReason) llm.Cause {
	switch reason {
	case "":
		return llm.CutOff
	case anthropic.StopReasonMaxTokens, anthropic.StopReasonPauseTurn:
		return llm.Truncated
	case anthropic.StopReasonModelContextWindowExceeded:
		return llm.ContextTooLong
	case anthropic.StopReasonRefusal:
		return llm.Refused
	}
	return ""
}
