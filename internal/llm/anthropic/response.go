package anthropic

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

type event struct {
	Type    string      `json:"type"`
	Index   int         `json:"index"`
	Block   wire.Object `json:"content_block"`
	Delta   wire.Object `json:"delta"`
	Usage   *usage      `json:"usage"`
	Message struct {
		Usage *usage `json:"usage"`
	} `json:"message"`
}

// usage is sent twice. The second time, a count that has not changed may be missing.
type usage struct {
	Uncached   int64 `json:"input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u *usage) update(later *usage) {
	if later != nil {
		*u = usage{max(u.Uncached, later.Uncached), max(u.CacheWrite, later.CacheWrite), max(u.CacheRead, later.CacheRead), max(u.Output, later.Output)}
	}
}

func (u usage) tokens() llm.Tokens {
	return llm.Tokens{Input: u.Uncached + u.CacheWrite + u.CacheRead, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output}
}

// response gathers a stream's events.
type response struct {
	onText func(string)
	blocks []*streamedBlock
	usage  usage
	stop   string
}

func read(events wire.Events, onText func(string)) (llm.Reply, error) {
	r := response{onText: onText}
	for sent, err := range events {
		if err != nil {
			return llm.Reply{}, err
		}
		var e event
		err := json.Unmarshal(sent.Data, &e)
		switch {
		case e.Type == "error" || sent.Type == "error":
			return llm.Reply{}, wire.StreamFailure(sent.Data)
		case err != nil:
			return llm.Reply{}, err
		case e.Type == "message_stop":
			return r.reply()
		}
		if err := r.add(e); err != nil {
			return llm.Reply{}, err
		}
	}
	return llm.Reply{}, llm.Fail(llm.CutOff, "no message_stop")
}

func (r *response) add(e event) error {
	switch e.Type {
	case "message_start":
		r.usage.update(e.Message.Usage)
	case "message_delta":
		r.stop = cmp.Or(e.Delta.Text("stop_reason"), r.stop)
		r.usage.update(e.Usage)
	case "content_block_start":
		if e.Index != len(r.blocks) || e.Block == nil {
			return fmt.Errorf("block %d starts out of order", e.Index)
		}
		r.blocks = append(r.blocks, &streamedBlock{fields: e.Block})
	case "content_block_delta":
		if e.Index < 0 || e.Index >= len(r.blocks) {
			return fmt.Errorf("block %d has not started", e.Index)
		}
		r.blocks[e.Index].add(e.Delta)
		r.onText(e.Delta.Text("text"))
	}
	return nil
}

func (r *response) reply() (llm.Reply, error) {
	if cause := failure(r.stop); cause != "" {
		return llm.Reply{}, llm.Fail(cause, "stop reason: "+cmp.Or(r.stop, "none")).Using(r.usage.tokens())
	}
	reply := llm.Reply{Tokens: r.usage.tokens()}
	var text strings.Builder
	native := make([]wire.Object, len(r.blocks))
	for i, streamed := range r.blocks {
		b := streamed.whole()
		native[i] = b
		switch b.Text("type") {
		case "text":
			text.WriteString(b.Text("text"))
		case "tool_use":
			input := cmp.Or(streamed.input.String(), string(b["input"]))
			reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: b.Text("id"), Name: b.Text("name"), Arguments: wire.Arguments(input)})
		}
	}
	var err error
	reply.Text = text.String()
	reply.Native, err = approval.Marshal(native)
	return reply, err
}

func failure(stopReason string) llm.Cause {
	switch stopReason {
	case "":
		return llm.CutOff
	case "max_tokens", "pause_turn":
		return llm.Truncated
	case "model_context_window_exceeded":
		return llm.ContextTooLong
	case "refusal":
		return llm.Refused
	}
	return ""
}

// streamedBlock is a block as it started, and the pieces that have come since.
type streamedBlock struct {
	fields                           wire.Object
	text, thinking, signature, input strings.Builder
}

func (b *streamedBlock) add(delta wire.Object) {
	b.text.WriteString(delta.Text("text"))
	b.thinking.WriteString(delta.Text("thinking"))
	b.signature.WriteString(delta.Text("signature"))
	b.input.WriteString(delta.Text("partial_json"))
}

func (b *streamedBlock) whole() wire.Object {
	for field, pieces := range map[string]string{"text": b.text.String(), "thinking": b.thinking.String(), "signature": b.signature.String()} {
		if pieces != "" {
			b.fields.SetText(field, b.fields.Text(field)+pieces)
		}
	}
	if input := b.input.String(); approval.Arguments(input).IsObject() {
		b.fields["input"] = json.RawMessage(input)
	}
	return b.fields
}
