package form

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/tools"
)

// Field is an argument or a part of one, present or not.
type Field struct {
	tools.Property
	Path     approval.Path
	Value    json.RawMessage // nil if the call does not have it
	Editable bool
	Unit     money.Unit // for the tool's amount
	Text     string     // what the control holds
	Error    string

	isAmount  bool
	asText    bool   // an amount that is written as decimal text
	untouched string // what the control held at first
}

// Key is the control's name.
func (f Field) Key() string {
	key := "arg"
	for _, name := range f.Path {
		key += "." + strings.ReplaceAll(url.QueryEscape(name), ".", "%2E")
	}
	return key
}

// OriginKey is the name under which the form carries Origin.
func (f Field) OriginKey() string { return "origin." + f.Key() }

// Origin stands for what the control held at first.
func (f Field) Origin() string { return originOf(f.untouched) }

func originOf(text string) string { return approval.Hash(asBrowserSends(text))[:16] }

// Unset reports whether the call has no value here, or null.
func (f Field) Unset() bool { return f.Value == nil || string(f.Value) == "null" }

func (form *Form) newField(path approval.Path, title string, value json.RawMessage) Field {
	property, declared := form.tool.PropertyAt(path)
	f := Field{Property: property, Path: path, Value: value, Editable: form.tool.Editable(path)}
	f.Title = title
	f.isAmount = slices.Equal(path, form.tool.AmountPath) && f.Kind != tools.KindChoice && (f.Unset() || form.tool.AmountOf(form.args) != "")
	if !declared || f.Kind == tools.KindJSON && len(path) > 1 && !f.Unset() {
		f.Kind = f.guessedKind()
	}
	if f.isAmount {
		declaredText := declared && (f.Kind == tools.KindText || f.Kind == tools.KindLongText)
		f.Kind, f.Unit, f.asText = tools.KindNumber, form.unit, f.Unset() && declaredText || !f.Unset() && value[0] == '"'
	} else {
		f.Kind = f.fittingKind()
	}
	f.Text = f.initialText()
	f.untouched = f.Text
	return f
}

// guessedKind is for where the schema does not say.
func (f Field) guessedKind() tools.Kind {
	if f.Value == nil || kindOf(f.Value) == tools.KindText {
		return tools.TextKind(f.Name)
	}
	return kindOf(f.Value)
}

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
	if f.Unset() && f.Kind != tools.KindChoice || f.Value == nil {
		return f.Kind
	}
	actual := kindOf(f.Value)
	switch {
	case f.Kind == tools.KindChoice && f.choice() != "":
	case f.Kind == tools.KindInteger && actual == tools.KindNumber:
	case f.Kind == tools.KindLongText && actual == tools.KindText:
	case f.Kind != actual:
		return tools.KindJSON
	case actual == tools.KindText && (len(f.Value) > longText || strings.ContainsAny(approval.PlainText(f.Value), "\r\n")):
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
	if f.Value == nil || f.Unset() && f.Kind != tools.KindJSON && f.Kind != tools.KindChoice {
		return ""
	}
	switch f.Kind {
	case tools.KindText, tools.KindLongText:
		return asBrowserSends(approval.PlainText(f.Value))
	case tools.KindNumber, tools.KindInteger:
		return f.Unit.Plain(f.number(f.Value))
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
	if f.Text == f.untouched {
		f.Text = f.initialText() // the unit may be another by now
		return f.Value, nil
	}
	value, err := f.parse()
	if err == nil && value != nil && f.Value != nil && same(json.RawMessage(f.number(value)), json.RawMessage(f.number(f.Value))) {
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
		return approval.Quote(trimmed), nil
	case f.Kind == tools.KindLongText:
		if f.Unset() {
			return approval.Quote(f.Text), nil
		}
		return approval.Quote(withEndingsOf(approval.PlainText(f.Value), f.Text)), nil
	case f.Kind == tools.KindNumber || f.Kind == tools.KindInteger:
		return f.parseNumber(trimmed)
	case trimmed == "":
		return nil, approval.Errorf(approval.InvalidArguments, "This needs a value.")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(trimmed)); err != nil {
		return nil, approval.Errorf(approval.InvalidArguments, "This is not valid JSON: %v.", err)
	}
	return compact.Bytes(), nil
}

func (f Field) parseNumber(typed string) (json.RawMessage, error) {
	amount, err := f.Unit.Parse(typed)
	switch {
	case err != nil || !f.asText:
		return json.RawMessage(amount), err
	case f.Unit.Currency != "" && !f.Unit.MinorUnits:
		return approval.Quote(f.Unit.Plain(amount)), nil // "12.50", not "12.5"
	}
	return approval.Quote(string(amount)), nil
}

// number returns a value without the quotes of decimal text.
func (f Field) number(value json.RawMessage) approval.Amount {
	if f.asText && value[0] == '"' {
		return approval.Amount(approval.PlainText(value))
	}
	return approval.Amount(value)
}

// asBrowserSends undoes the differences that a trip through a form makes.
func asBrowserSends(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(approval.Clean(text))
}

func same(a, b json.RawMessage) bool { return approval.Canonical(a) == approval.Canonical(b) }
