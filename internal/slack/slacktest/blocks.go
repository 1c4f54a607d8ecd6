package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
)

type textObject struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim *bool  `json:"verbatim,omitempty"`
}

type blockHead struct {
	Type    string `json:"type"`
	BlockID string `json:"block_id"`
}

type buttonElement struct {
	Type, Value, URL, Style string
	Text                    *textObject
	ActionID                string `json:"action_id"`
	AccessibilityLabel      string `json:"accessibility_label"`
	Confirm                 *struct {
		Title, Text, Confirm, Deny *textObject
		Style                      string
	}
}

type inputBlock struct {
	blockHead
	Label, Hint *textObject
	Optional    bool
	Element     struct {
		Type         string
		ActionID     string `json:"action_id"`
		InitialValue string `json:"initial_value"`
		MinLength    int    `json:"min_length"`
		MaxLength    *int   `json:"max_length"`
		FocusOnLoad  bool   `json:"focus_on_load"`
		Multiline    bool
		Placeholder  *textObject
	}
}

// blockReader checks blocks against Block Kit's limits, and gathers what they show.
type blockReader struct {
	Content
	inputs   []inputBlock
	problems []string
}

func (r *blockReader) blocks(blocks []json.RawMessage, most int) {
	r.require(len(blocks) <= most, "%d blocks, over %d", len(blocks), most)
	seen := map[string]bool{}
	for i, raw := range blocks {
		var head blockHead
		r.require(json.Unmarshal(raw, &head) == nil, "block %d is malformed", i)
		id := cmp.Or(head.BlockID, fmt.Sprint("generated", i))
		r.length("block_id", id, 255)
		r.require(!seen[id], "block_id %q is repeated", id)
		seen[id] = true
		switch head.Type {
		case "divider":
			r.decode(raw, &head)
		case "header":
			r.header(raw)
		case "section":
			r.section(raw)
		case "context":
			r.context(raw)
		case "actions":
			r.actions(raw, id)
		case "input":
			r.input(raw, id)
		default:
			r.require(false, "unknown block type %q", head.Type)
		}
	}
}

func (r *blockReader) header(raw []byte) {
	var b struct {
		blockHead
		Text *textObject
	}
	r.decode(raw, &b)
	r.lines = append(r.lines, r.plainText("header", b.Text, 150))
}

func (r *blockReader) section(raw []byte) {
	var b struct {
		blockHead
		Text   *textObject
		Fields []*textObject
		Expand bool
	}
	r.decode(raw, &b)
	if b.Text != nil || len(b.Fields) == 0 {
		r.lines = append(r.lines, r.text("section text", b.Text, 3000))
	}
	r.require(len(b.Fields) <= 10, "%d fields, over 10", len(b.Fields))
	for _, field := range b.Fields {
		r.lines = append(r.lines, r.text("section field", field, 2000))
	}
}

func (r *blockReader) context(raw []byte) {
	var b struct {
		blockHead
		Elements []*textObject
	}
	r.decode(raw, &b)
	r.between("context elements", len(b.Elements), 1, 10)
	for _, element := range b.Elements {
		r.lines = append(r.lines, r.text("context text", element, 3000))
	}
}

func (r *blockReader) actions(raw []byte, blockID string) {
	var b struct {
		blockHead
		Elements []buttonElement
	}
	r.decode(raw, &b)
	r.between("actions elements", len(b.Elements), 1, 25)
	seen := map[string]bool{}
	for _, element := range b.Elements {
		r.require(element.ActionID == "" || !seen[element.ActionID], "action_id %q is repeated", element.ActionID)
		seen[element.ActionID] = true
		r.button(element, blockID)
	}
}

func (r *blockReader) button(e buttonElement, blockID string) {
	r.require(e.Type == "button", "unknown element type %q", e.Type)
	r.length("action_id", e.ActionID, 255)
	r.length("button value", e.Value, 2000)
	r.length("button url", e.URL, 3000)
	r.length("accessibility_label", e.AccessibilityLabel, 75)
	r.style(e.Style)
	b := Button{ActionID: e.ActionID, BlockID: blockID, Value: e.Value, URL: e.URL, Style: e.Style}
	b.Label = r.plainText("button text", e.Text, 75)
	if c := e.Confirm; c != nil {
		r.plainText("confirm title", c.Title, 100)
		r.plainText("confirm button", c.Confirm, 30)
		r.plainText("deny button", c.Deny, 30)
		r.style(c.Style)
		r.text("confirm text", c.Text, 300)
		b.Confirm = true
	}
	r.Buttons = append(r.Buttons, b)
}

func (r *blockReader) input(raw []byte, blockID string) {
	var b inputBlock
	r.decode(raw, &b)
	r.lines = append(r.lines, r.plainText("input label", b.Label, 2000))
	if b.Hint != nil {
		r.lines = append(r.lines, r.plainText("input hint", b.Hint, 2000))
	}
	e := b.Element
	r.require(e.Type == "plain_text_input", "unknown element type %q", e.Type)
	r.length("action_id", e.ActionID, 255)
	r.between("min_length", e.MinLength, 0, 3000)
	if e.MaxLength != nil {
		r.between("max_length", *e.MaxLength, max(1, e.MinLength), 3000)
	}
	if e.Placeholder != nil {
		r.plainText("placeholder", e.Placeholder, 150)
	}
	b.BlockID = blockID
	r.inputs = append(r.inputs, b)
}

// text checks a text object that must be present, notes its markup and returns it as displayed.
func (r *blockReader) text(what string, t *textObject, most int) string {
	if t == nil {
		r.require(false, "%s is missing", what)
		return ""
	}
	r.between(what+" length", utf8.RuneCountInString(t.Text), 1, most)
	var p parsing
	switch t.Type {
	case "plain_text":
		r.require(t.Verbatim == nil, "%s has verbatim on plain_text", what)
		p.emoji = t.Emoji == nil || *t.Emoji
	case "mrkdwn":
		r.require(t.Emoji == nil, "%s has emoji on mrkdwn", what)
		automatic := t.Verbatim == nil || !*t.Verbatim
		p = parsing{formatting: true, emoji: true, links: automatic, names: automatic}
	default:
		r.require(false, "%s has the unknown type %q", what, t.Type)
	}
	r.markup = append(r.markup, markup(t.Text, p)...)
	return displayed(t.Text)
}

func (r *blockReader) plainText(what string, t *textObject, most int) string {
	r.require(t == nil || t.Type == "plain_text", "%s must be plain_text", what)
	return r.text(what, t, most)
}

func (r *blockReader) style(style string) {
	r.require(slices.Contains([]string{"", "primary", "danger"}, style), "unknown style %q", style)
}

func (r *blockReader) length(what, value string, most int) {
	r.between(what+" length", utf8.RuneCountInString(value), 0, most)
}

func (r *blockReader) between(what string, n, least, most int) {
	r.require(least <= n && n <= most, "%s is %d, not %d to %d", what, n, least, most)
}

func (r *blockReader) decode(raw []byte, into any) {
	err := decodeStrictly(raw, into)
	r.require(err == nil, "%v", err)
}

func (r *blockReader) require(ok bool, format string, args ...any) {
	if !ok {
		r.problems = append(r.problems, fmt.Sprintf(format, args...))
	}
}
