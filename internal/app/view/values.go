package view

import (
	"encoding/json"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/tools"
	"countersign/web/templates"
)

// mostParts is how many items and members are drawn one by one. Each takes
// some fifty bytes of a page, so 250 KiB of zeros would take megabytes.
const mostParts = 2000

// Values draws the values inside one JSON text. The zero Values knows no tool.
type Values struct {
	tool       *tools.Tool
	amount     string // as money, if it is that
	asJSON     bool   // it has too many parts to draw one by one
	exactNames bool
}

// ValuesOf draws a call's arguments, with its tool's titles and its amount as money.
func ValuesOf(p *policy.Snapshot, c approval.Call) Values {
	v := Values{tool: p.Tools.Settings(c.Tool), asJSON: tooManyParts(string(c.Arguments))}
	if c.Amount != "" && c.Currency != "" {
		v.amount = money.Of(c).Format(v.tool.AmountOf(c.Arguments))
	}
	return v
}

// Value draws JSON that is not a call's arguments.
func Value(value json.RawMessage) templates.Value {
	return Values{asJSON: tooManyParts(string(value))}.At(nil, value)
}

// Fields returns an object's members, labelled.
func Fields(object approval.Arguments) []templates.Argument {
	var list []templates.Argument
	for _, f := range object.Fields() {
		list = append(list, templates.Argument{Label: tools.FieldLabel(f.Name), Value: Value(f.Value)})
	}
	return list
}

// At draws the value at a path. It keeps every digit of a number and every character of a text.
func (v Values) At(path approval.Path, value json.RawMessage) templates.Value {
	var text string
	switch {
	case len(value) == 0:
		return templates.Value{Text: "Not set", Style: templates.StyleAbsent}
	case v.amount != "" && slices.Equal(path, v.tool.AmountPath):
		return templates.Value{Text: v.amount, Style: templates.StyleMoney}
	case string(value) == `""` || string(value) == "[]" || string(value) == "{}":
		return templates.Value{Text: "Empty", Style: templates.StyleAbsent}
	case nested(value) && v.asJSON:
		return templates.Value{Text: string(value), Style: templates.StyleJSON}
	case nested(value):
		return v.members(path, value)
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		return templates.Value{Text: text}
	}
	return templates.Value{Text: string(value), Style: templates.StyleLiteral}
}

func (v Values) members(path approval.Path, container json.RawMessage) (drawn templates.Value) {
	for _, f := range approval.Children(container) {
		inner := append(slices.Clip(path), f.Name)
		switch value := v.At(inner, f.Value); {
		case container[0] == '[':
			drawn.Items = append(drawn.Items, value)
		case v.exactNames:
			drawn.Fields = append(drawn.Fields, templates.Argument{Label: f.Name, Value: value})
		default:
			drawn.Fields = append(drawn.Fields, templates.Argument{Label: v.tool.TitleAt(inner), Value: value})
		}
	}
	return drawn
}

func nested(value json.RawMessage) bool {
	return len(value) > 2 && approval.IsContainer(value)
}

// tooManyParts may overcount, since it also counts the commas and brackets inside strings.
func tooManyParts(text string) bool {
	return strings.Count(text, ",")+strings.Count(text, "[")+strings.Count(text, "{") > mostParts
}
