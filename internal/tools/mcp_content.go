package tools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/tools/mcp"
)

// part is one item of a result's content, or the resource inside one.
type part struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	MIMEType string `json:"mimeType"`
	Data     string `json:"data"`
	Blob     string `json:"blob"`
	Name     string `json:"name"`
	URI      string `json:"uri"`
	Resource *part  `json:"resource"`
}

// resultText joins the text of a result, names what is not text, and adds the
// structured content unless the text already says the same.
func resultText(result mcp.Result) string {
	var parts []part
	var texts []string
	if approval.Present(result.Content) && json.Unmarshal(result.Content, &parts) != nil {
		parts, texts = nil, []string{string(result.Content)}
	}
	for _, p := range parts {
		texts = append(texts, p.String())
	}
	var structured bytes.Buffer
	if approval.Present(result.Structured) && !repeats(result.Structured, texts) && json.Compact(&structured, result.Structured) == nil {
		texts = append(texts, structured.String())
	}
	if result.Abridged {
		texts = append(texts, fmt.Sprintf("[The reply was cut at %d MiB: more may have followed, and the last size is too low.]", mcp.MaxMessage>>20))
	}
	return approval.Prefix(strings.Join(texts, "\n"), readLimit)
}

func (p part) String() string {
	switch r := p.Resource; {
	case p.Type == "text", p.Type == "" && p.Text != "":
		return p.Text
	case p.Type == "image":
		return fmt.Sprintf("[Image, not shown: %s, %d bytes]", p.MIMEType, decodedSize(p.Data))
	case p.Type == "audio":
		return fmt.Sprintf("[Audio, not shown: %s, %d bytes]", p.MIMEType, decodedSize(p.Data))
	case p.Type == "resource_link":
		return fmt.Sprintf("[Link to %s: %s]", p.Name, p.URI)
	case r != nil && r.Blob != "":
		return fmt.Sprintf("[Resource %s, not shown: %s, %d bytes]", r.URI, r.MIMEType, decodedSize(r.Blob))
	case r != nil:
		return fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Text)
	}
	return "[Content that is not text, not shown]"
}

func decodedSize(base64 string) int { return len(strings.TrimRight(base64, "=")) * 3 / 4 }

// repeats reports whether structured content adds nothing to the texts. Servers
// are asked to send it as text too, and their SDKs wrap a value that is no object.
func repeats(structured json.RawMessage, texts []string) bool {
	if len(structured) > readLimit {
		return false // whatever is added would be cut
	}
	if slices.ContainsFunc(texts, sameAs(structured)) {
		return true
	}
	fields := approval.Arguments(structured).Fields()
	if len(fields) != 1 || fields[0].Name != "result" && fields[0].Name != "content" {
		return false
	}
	var items []json.RawMessage
	if json.Unmarshal(fields[0].Value, &items) == nil && len(items) > 0 &&
		slices.EqualFunc(items, texts, func(item json.RawMessage, text string) bool { return sameAs(item)(text) }) {
		return true
	}
	return slices.ContainsFunc(texts, sameAs(fields[0].Value))
}

// sameAs returns a test for a text that is the value, or its JSON.
func sameAs(value json.RawMessage) func(text string) bool {
	canonical := approval.Canonical(value)
	return func(text string) bool {
		return text == approval.PlainText(value) || len(text) <= readLimit && json.Valid([]byte(text)) && approval.Canonical([]byte(text)) == canonical
	}
}
