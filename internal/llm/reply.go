package llm

import (
	"encoding/json"
	"strings"
	"unicode"

	"countersign/internal/approval"
)

// Servers that do not parse a model's reasoning leave it at the start of the text.
const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
)

// draft is a response's text as it arrives.
type draft struct {
	text     strings.Builder
	searched int // how much of it has been looked through for the start of the answer
	thinking bool
	thought  bool
	begun    bool // the answer starts at searched
}

// add returns the answer so far, without the thinking that leads it.
func (d *draft) add(piece string) string {
	d.text.WriteString(piece)
	text := d.text.String()
	for !d.begun && d.advance(text[d.searched:]) {
	}
	if !d.begun {
		return ""
	}
	return text[d.searched:]
}

// advance reports false when it needs more text. A tag may be split over pieces.
func (d *draft) advance(rest string) bool {
	if d.thinking {
		end := strings.Index(rest, thinkClose)
		if end < 0 {
			d.searched += max(len(rest)-len(thinkClose), 0)
			return false
		}
		d.searched, d.thinking, d.thought = d.searched+end+len(thinkClose), false, true
		return true
	}
	trimmed := strings.TrimLeftFunc(rest, unicode.IsSpace)
	d.searched += len(rest) - len(trimmed)
	switch {
	case trimmed == "":
		return false
	case d.thought:
		d.begun = true
	case strings.HasPrefix(trimmed, thinkOpen):
		d.thinking = true
	case strings.HasPrefix(thinkOpen, trimmed):
		return false
	default:
		d.searched, d.begun = 0, true
	}
	return true
}

// withoutThinking returns the answer in a whole text.
func withoutThinking(text string) string {
	var d draft
	if answer := d.add(text); d.thinking || d.thought {
		return answer
	}
	return text
}

// unquote unwraps, once, arguments that are a JSON string holding the object.
func unquote(arguments string) string {
	var inner approval.Arguments
	if json.Unmarshal([]byte(arguments), (*string)(&inner)) == nil && inner.IsObject() {
		return string(inner)
	}
	return arguments
}
