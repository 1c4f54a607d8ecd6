package gemini

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

type chunk struct {
	Error      json.RawMessage `json:"error"`
	Candidates []struct {
		Content struct {
			Parts []rawPart `json:"parts"`
		} `json:"content"`
		FinishReason string `json:"finishReason"`
	} `json:"candidates"`
	PromptFeedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage struct {
		Prompt     int64 `json:"promptTokenCount"`
		ToolPrompt int64 `json:"toolUsePromptTokenCount"`
		Cached     int64 `json:"cachedContentTokenCount"`
		Candidates int64 `json:"candidatesTokenCount"`
		Thoughts   int64 `json:"thoughtsTokenCount"`
	} `json:"usageMetadata"`
}

// response gathers a stream's chunks.
type response struct {
	onText  func(string)
	text    strings.Builder
	parts   []rawPart
	tokens  llm.Tokens
	finish  string
	blocked string
}

func read(events wire.Events, onText func(string)) (llm.Reply, error) {
	r := response{onText: onText}
	for event, err := range events {
		if err != nil {
			return llm.Reply{}, err
		}
		if err := r.add(event.Data); err != nil {
			return llm.Reply{}, err
		}
	}
	return r.reply()
}

func (r *response) add(data []byte) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	if approval.Present(c.Error) {
		return wire.StreamFailure(data)
	}
	if u := c.Usage; u.Prompt > 0 {
		r.tokens = llm.Tokens{Input: u.Prompt + u.ToolPrompt, CacheRead: u.Cached, Output: u.Candidates + u.Thoughts}
	}
	r.blocked = cmp.Or(c.PromptFeedback.BlockReason, r.blocked)
	if len(c.Candidates) == 0 {
		return nil
	}
	r.finish = cmp.Or(c.Candidates[0].FinishReason, r.finish)
	for _, p := range c.Candidates[0].Content.Parts {
		r.parts = append(r.parts, p)
		if !p.Thought {
			r.text.WriteString(p.Text)
			r.onText(p.Text)
		}
	}
	return nil
}

func (r *response) reply() (llm.Reply, error) {
	if failure := r.stopped(); failure != nil {
		return llm.Reply{}, failure.Using(r.tokens)
	}
	reply := llm.Reply{Text: r.text.String(), Tokens: r.tokens}
	for _, p := range r.parts {
		if c := p.FunctionCall; c != nil {
			if c.WillContinue {
				return llm.Reply{}, llm.Fail(llm.MalformedCall, "arguments came as partialArgs, which were not asked for").Using(r.tokens)
			}
			reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: c.ID, Name: c.Name, Arguments: wire.Arguments(string(c.Args))})
		}
	}
	var err error
	reply.Native, err = approval.Marshal(joinText(r.parts))
	return reply, err
}

func (r *response) stopped() *llm.Error {
	if r.blocked != "" {
		return llm.Fail(llm.Refused, "prompt blocked: "+r.blocked)
	}
	cause := llm.Refused // by one of many filters
	switch r.finish {
	case "STOP":
		return nil
	case "", "FINISH_REASON_UNSPECIFIED", "OTHER", "MALFORMED_RESPONSE":
		cause = llm.CutOff
	case "MAX_TOKENS", "CONTINUATION":
		cause = llm.Truncated
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS":
		cause = llm.MalformedCall
	case "MISSING_THOUGHT_SIGNATURE":
		cause = llm.ReplayRefused
	}
	return llm.Fail(cause, "finish reason: "+cmp.Or(r.finish, "none"))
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
