package form

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/tools"
)

// longText is the length from which a text gets several lines.
const longText = 80

func kindOf(value json.RawMessage) tools.Kind {
	switch value[0] {
	case '"':
		return tools.KindText
	case 't', 'f':
		return tools.KindBoolean
	case '{', '[', 'n':
		return tools.KindJSON
	}
	return tools.KindNumber
}

// fittingKind is the schema's kind of control, unless that could not hold the value.
func (f Field) fittingKind() tools.Kind {
	if f.Value == nil {
		return f.Kind
	}
	actual := kindOf(f.Value)
	switch {
	case f.Kind == tools.KindChoice && f.choice() != "":
	case f.Kind == tools.KindInteger && actual == tools.KindNumber:
	case f.Kind == tools.KindLongText && actual == tools.KindText:
	case f.Kind != actual:
		return tools.KindJSON
	case actual == tools.KindText && (len(f.Value) > longText || strings.ContainsAny(unquote(f.Value), "\r\n")):
		return tools.KindLongText
	}
	return f.Kind
}

// choice returns the schema's spelling of the value, or "" if it is not among the choices.
func (f Field) choice() string {
	i := slices.IndexFunc(f.Choices, func(c json.RawMessage) bool { return same(c, f.Value) })
	if i < 0 {
		return ""
	}
	return string(f.Choices[i])
}

func (f Field) initialText() string {
	if f.Value == nil {
		return ""
	}
	switch f.Kind {
	case tools.KindText, tools.KindLongText:
		return asBrowserSends(unquote(f.Value))
	case tools.KindNumber, tools.KindInteger:
		return f.Unit.Plain(approval.Amount(f.Value))
	case tools.KindChoice:
		return f.choice()
	}
	var indented bytes.Buffer
	if json.Indent(&indented, f.Value, "", "  ") != nil {
		return string(f.Value)
	}
	return indented.String()
}

// read returns the JSON for what was typed, and nil to leave the argument out.
func (f *Field) read(typed string) (json.RawMessage, error) {
	f.Text = asBrowserSends(typed)
	if f.Text == f.initialText() {
		return f.Value, nil
	}
	value, err := f.parse()
	if err == nil && value != nil && f.Value != nil && same(value, f.Value) {
		return f.Value, nil
	}
	return value, err
}

func (f Field) parse() (json.RawMessage, error) {
	trimmed := strings.TrimSpace(strings.TrimPrefix(f.Text, "\ufeff"))
	switch {
	case trimmed == "" && !f.Required:
		return nil, nil
	case f.Kind == tools.KindText:
		return quote(trimmed), nil
	case f.Kind == tools.KindLongText:
		return quote(f.Text), nil
	case f.Kind == tools.KindNumber || f.Kind == tools.KindInteger:
		amount, err := f.Unit.Parse(trimmed)
		return json.RawMessage(amount), err
	case trimmed == "":
		return nil, approval.Errorf(approval.InvalidArguments, "This needs a value.")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(trimmed)); err != nil {
		return nil, approval.Errorf(approval.InvalidArguments, "This is not valid JSON: %v.", err)
	}
	return compact.Bytes(), nil
}

// asBrowserSends undoes the differences that a trip through a form makes.
func asBrowserSends(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(approval.Clean(text))
}

func same(a, b json.RawMessage) bool { return approval.Canonical(a) == approval.Canonical(b) }

func unquote(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
