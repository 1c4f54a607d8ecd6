package gemini

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/genai"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// response gathers a stream's chunks.
type response struct {
	onText  func(string)
	raw     rawCopy
	text    strings.Builder
	usage   approval.Usage
	finish  genai.FinishReason
	blocked genai.BlockedReason
}

func (r *response) add(chunk *genai.GenerateContentResponse) {
	if u := chunk.UsageMetadata; u != nil && u.PromptTokenCount > 0 {
		r.usage = approval.Usage{InputTokens: int64(u.PromptTokenCount), OutputTokens: int64(u.CandidatesTokenCount) + int64(u.ThoughtsTokenCount)}
	}
	if chunk.PromptFeedback != nil {
		r.blocked = cmp.Or(chunk.PromptFeedback.BlockReason, r.blocked)
	}
	if len(chunk.Candidates) == 0 || chunk.Candidates[0] == nil {
		return
	}
	candidate := chunk.Candidates[0]
	r.finish = cmp.Or(candidate.FinishReason, r.finish)
	if candidate.Content == nil {
		return
	}
	for _, p := range candidate.Content.Parts {
		if p != nil && !p.Thought && p.Text != "" {
			r.text.WriteString(p.Text)
			r.onText(p.Text)
		}
	}
}

// failure names the cause of an error from the SDK, whose own words may quote a call's arguments.
func (r *response) failure(err error) error {
	if refusal, ok := errors.AsType[genai.APIError](err); ok {
		event, err := json.Marshal(refusal)
		return cmp.Or[error](err, wire.StreamFailure(event))
	}
	if !r.raw.begun {
		return err
	}
	return cmp.Or[error](r.raw.err, llm.Fail(llm.CutOff, "unreadable chunk"))
}

func (r *response) reply() (llm.Reply, error) {
	if err := cmp.Or(r.raw.err, r.stopped()); err != nil {
		return llm.Reply{}, err
	}
	parts, err := readParts(r.raw.Bytes())
	if err != nil {
		return llm.Reply{}, err
	}
	reply := llm.Reply{Text: r.text.String(), Usage: r.usage}
	for _, p := range parts {
		if c := p.FunctionCall; c != nil {
			if c.WillContinue {
				return llm.Reply{}, llm.Fail(llm.MalformedCall, "arguments came as partialArgs, which were not asked for")
			}
			reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: c.ID, Name: c.Name, Arguments: wire.Arguments(string(c.Args))})
		}
	}
	reply.Native, err = wire.Marshal(joinText(parts))
	return reply, err
}

func (r *response) stopped() error {
	if r.blocked != "" {
		return llm.Fail(llm.Refused, "prompt blocked: "+string(r.blocked))
	}
	cause := llm.Refused // by one of many filters
	switch r.finish {
	case genai.FinishReasonStop:
		return nil
	case "", genai.FinishReasonUnspecified, genai.FinishReasonOther, genai.FinishReasonMalformedResponse:
		cause = llm.CutOff
	case genai.FinishReasonMaxTokens, genai.FinishReasonContinuation:
		cause = llm.Truncated
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonUnexpectedToolCall, genai.FinishReasonTooManyToolCalls:
		cause = llm.MalformedCall
	case genai.FinishReasonMissingThoughtSignature:
		cause = llm.ReplayRefused
	}
	return llm.Fail(cause, "finish reason: "+cmp.Or(string(r.finish), "none"))
}

// rawPart is a part, and all its fields as they came.
type rawPart struct {
	part
	fields wire.Object
}

func (p *rawPart) UnmarshalJSON(data []byte) error {
	return errors.Join(json.Unmarshal(data, &p.part), json.Unmarshal(data, &p.fields))
}

// isText reports whether the part has text and nothing else, such as a signature.
func (p rawPart) isText() bool { return len(p.fields) == 1 && p.fields["text"] != nil }

func readParts(stream []byte) ([]rawPart, error) {
	var parts []rawPart
	for line := range bytes.Lines(stream) {
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			continue
		}
		var chunk struct {
			Candidates []struct {
				Content struct{ Parts []rawPart }
			}
		}
		if err := json.Unmarshal(data, &chunk); err != nil {
			return nil, err
		}
		if len(chunk.Candidates) > 0 {
			parts = append(parts, chunk.Candidates[0].Content.Parts...)
		}
	}
	return parts, nil
}

// joinText joins the pieces of streamed text, and leaves out text that is
// blank. Any other part stays as it came, since a signature belongs to its part.
func joinText(parts []rawPart) []any {
	joined := []any{}
	var text strings.Builder
	for i, p := range parts {
		if !p.isText() {
			joined = append(joined, p.fields)
			continue
		}
		text.WriteString(p.Text)
		if i+1 == len(parts) || !parts[i+1].isText() {
			if !wire.Blank(text.String()) {
				joined = append(joined, part{Text: text.String()})
			}
			text.Reset()
		}
	}
	return joined
}
