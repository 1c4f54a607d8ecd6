package compatible

import (
	"bytes"
	"encoding/json"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm/wire"
)

// thoughts gathers the reasoning fields.
type thoughts struct {
	content, plain strings.Builder
	hasContent     bool // DeepSeek wants even an empty one back
	details        []*detail
	extra          json.RawMessage
}

// detail is one of OpenRouter's blocks. Text and summaries come in pieces.
type detail struct {
	fields wire.Object
	prose  strings.Builder
}

func (t *thoughts) add(r reasoning) {
	if r.ReasoningContent != nil {
		t.hasContent = true
		t.content.WriteString(*r.ReasoningContent)
	}
	t.plain.WriteString(r.Reasoning)
	if approval.Present(r.ExtraContent) {
		t.extra = r.ExtraContent
	}
	for _, piece := range r.ReasoningDetails {
		if n := len(t.details); n == 0 || !t.details[n-1].continuedBy(piece) {
			t.details = append(t.details, &detail{fields: wire.Object{}})
		}
		t.details[len(t.details)-1].add(piece)
	}
}

func (t *thoughts) whole() reasoning {
	r := reasoning{Reasoning: t.plain.String(), ExtraContent: t.extra}
	if t.hasContent {
		r.ReasoningContent = new(t.content.String())
	}
	for _, d := range t.details {
		if d.prose.Len() > 0 {
			d.fields.SetText(proseField(d.fields), d.prose.String())
		}
		r.ReasoningDetails = append(r.ReasoningDetails, d.fields)
	}
	return r
}

func (d *detail) continuedBy(piece wire.Object) bool {
	field := proseField(piece)
	return field != "" && field == proseField(d.fields) && bytes.Equal(piece["index"], d.fields["index"]) && d.fields.Text("signature") == ""
}

func (d *detail) add(piece wire.Object) {
	d.prose.WriteString(piece.Text(proseField(piece)))
	for name, value := range piece {
		if approval.Present(value) || d.fields[name] == nil {
			d.fields[name] = value
		}
	}
}

func proseField(block wire.Object) string {
	switch block.Text("type") {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}
