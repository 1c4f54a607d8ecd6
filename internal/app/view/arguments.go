package view

import (
	"encoding/json"
	"regexp"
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

// plainName matches the names that lose nothing by being put into words.
var plainName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*(_[a-zA-Z0-9]+)*$`)

// Arguments returns a call's arguments, each edited one beside what was first asked.
func Arguments(p *policy.Snapshot, c approval.Call) templates.Arguments {
	args := templates.Arguments{List: Compare(p, c, c.OriginalArguments, c.Arguments), Old: "Asked", New: "Changed to"}
	if c.Decision == approval.Edited {
		args.New = "Approved"
	}
	return args
}

// Compare lists the arguments after, each changed one beside its value before.
func Compare(p *policy.Snapshot, c approval.Call, before, after approval.Arguments) []templates.Argument {
	if c.Decision == approval.Invalid {
		return []templates.Argument{{Label: "As written", Value: templates.Value{Text: string(after)}}}
	}
	old := map[string]json.RawMessage{}
	for _, f := range before.Fields() {
		old[f.Name] = f.Value
	}
	valueOf := func(name string, value json.RawMessage) templates.Value { return ArgumentValue(p, c, name, value) }
	if crowded(string(before)) || crowded(string(after)) {
		valueOf = func(name string, value json.RawMessage) templates.Value {
			if nested(value) {
				return asWritten(value)
			}
			return ArgumentValue(p, c, name, value)
		}
	}
	var list []templates.Argument
	add := func(name string, value json.RawMessage) {
		arg := templates.Argument{Label: ArgumentLabel(p, c, name), Value: valueOf(name, value)}
		if before != after && approval.Canonical(old[name]) != approval.Canonical(value) {
			arg.Was = new(valueOf(name, old[name]))
		}
		list = append(list, arg)
		delete(old, name)
	}
	for _, f := range after.Fields() {
		add(f.Name, f.Value)
	}
	for _, f := range before.Fields() {
		if old[f.Name] != nil {
			add(f.Name, nil)
		}
	}
	return list
}

// ArgumentLabel prefers the title in the tool's schema.
func ArgumentLabel(p *policy.Snapshot, c approval.Call, name string) string {
	if tool, ok := p.Tools.Get(c.Tool); ok {
		for _, p := range tool.Properties() {
			if p.Name == name && p.Title != "" {
				return p.Title
			}
		}
	}
	return Label(name)
}

// Label puts a name into words, if nothing is lost by that.
func Label(name string) string {
	if plainName.MatchString(name) {
		return tools.Label(name)
	}
	return name
}

func isAmount(p *policy.Snapshot, c approval.Call, name string) bool {
	tool, ok := p.Tools.Get(c.Tool)
	return ok && tool.Amount != nil && tool.Amount.Argument == name && c.Amount != ""
}

// ArgumentValue is Value, except that the call's amount is shown as money.
func ArgumentValue(p *policy.Snapshot, c approval.Call, name string, value json.RawMessage) templates.Value {
	if _, isNumber := approval.Amount(value).Decimal(); isNumber && c.Currency != "" && isAmount(p, c, name) {
		return templates.Value{Text: money.Of(c).Format(approval.Amount(value)), Style: templates.StyleMoney}
	}
	return Value(value)
}

// Value keeps every digit of a number and every character of a text.
func Value(value json.RawMessage) templates.Value {
	var text string
	var items []json.RawMessage
	switch {
	case len(value) == 0:
		return templates.Value{Text: "Not set", Style: templates.StyleAbsent}
	case string(value) == `""` || string(value) == "[]" || string(value) == "{}":
		return templates.Value{Text: "Empty", Style: templates.StyleAbsent}
	case nested(value) && crowded(string(value)):
		return asWritten(value)
	case value[0] == '{':
		return templates.Value{Fields: Fields(approval.Arguments(value))}
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		return templates.Value{Text: text}
	case value[0] == '[' && json.Unmarshal(value, &items) == nil:
		list := make([]templates.Value, len(items))
		for i, item := range items {
			list[i] = Value(item)
		}
		return templates.Value{Items: list}
	}
	return templates.Value{Text: string(value), Style: templates.StyleLiteral}
}

// Fields returns an object's members, labelled.
func Fields(object approval.Arguments) []templates.Argument {
	var list []templates.Argument
	for _, f := range object.Fields() {
		list = append(list, templates.Argument{Label: Label(f.Name), Value: Value(f.Value)})
	}
	return list
}

func nested(value json.RawMessage) bool {
	return len(value) > 2 && (value[0] == '{' || value[0] == '[')
}

// crowded errs on the safe side: it also counts what stands in texts.
func crowded(text string) bool {
	return strings.Count(text, ",")+strings.Count(text, "[")+strings.Count(text, "{") > mostParts
}

func asWritten(value json.RawMessage) templates.Value {
	return templates.Value{Text: string(value), Style: templates.StyleJSON}
}
