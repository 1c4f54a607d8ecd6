package app

import (
	"encoding/json"
	"regexp"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/tools"
	"countersign/web/templates"
)

// summaryLength is more than a row has room for.
const summaryLength = 120

// plainName matches the names that lose nothing by being put into words.
var plainName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*(_[a-zA-Z0-9]+)*$`)

// argumentsOf returns a call's arguments, each edited one beside what was first asked.
func (a *App) argumentsOf(c approval.Call) templates.Arguments {
	args := templates.Arguments{List: a.compareArguments(c, c.OriginalArguments, c.Arguments), Old: "Asked", New: "Changed to"}
	if c.Decision == approval.Edited {
		args.New = "Approved"
	}
	return args
}

func (a *App) compareArguments(c approval.Call, before, after approval.Arguments) []templates.Argument {
	if c.Decision == approval.Invalid {
		return []templates.Argument{{Label: "As written", Value: templates.Value{Text: string(after)}}}
	}
	old := map[string]json.RawMessage{}
	for _, f := range before.Fields() {
		old[f.Name] = f.Value
	}
	var list []templates.Argument
	add := func(name string, value json.RawMessage) {
		arg := templates.Argument{Label: a.argumentLabel(c, name), Value: a.argumentValue(c, name, value)}
		if before != after && approval.Canonical(old[name]) != approval.Canonical(value) {
			arg.Was = new(a.argumentValue(c, name, old[name]))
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

func (a *App) argumentLabel(c approval.Call, name string) string {
	if tool, ok := a.Policy.Snapshot().Tools.Get(c.Tool); ok {
		for _, p := range tool.Properties() {
			if p.Name == name && p.Title != "" {
				return p.Title
			}
		}
	}
	return labelOf(name)
}

func labelOf(name string) string {
	if plainName.MatchString(name) {
		return tools.Label(name)
	}
	return name
}

func (a *App) isAmount(c approval.Call, name string) bool {
	tool, ok := a.Policy.Snapshot().Tools.Get(c.Tool)
	return ok && tool.Amount != nil && tool.Amount.Argument == name && c.Amount != ""
}

func (a *App) argumentValue(c approval.Call, name string, value json.RawMessage) templates.Value {
	if _, isNumber := approval.Amount(value).Decimal(); isNumber && c.Currency != "" && a.isAmount(c, name) {
		return templates.Value{Text: money.Of(c).Format(approval.Amount(value)), Style: templates.StyleMoney}
	}
	return valueOf(value)
}

// valueOf keeps every digit of a number and every character of a text.
func valueOf(value json.RawMessage) templates.Value {
	var text string
	var items []json.RawMessage
	switch {
	case len(value) == 0:
		return templates.Value{Text: "Not set", Style: templates.StyleAbsent}
	case string(value) == `""` || string(value) == "[]" || string(value) == "{}":
		return templates.Value{Text: "Empty", Style: templates.StyleAbsent}
	case value[0] == '{':
		return templates.Value{Fields: fieldsOf(approval.Arguments(value))}
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		return templates.Value{Text: text}
	case value[0] == '[' && json.Unmarshal(value, &items) == nil:
		list := make([]templates.Value, len(items))
		for i, item := range items {
			list[i] = valueOf(item)
		}
		return templates.Value{Items: list}
	}
	return templates.Value{Text: string(value), Style: templates.StyleLiteral}
}

func fieldsOf(object approval.Arguments) []templates.Argument {
	var list []templates.Argument
	for _, f := range object.Fields() {
		list = append(list, templates.Argument{Label: labelOf(f.Name), Value: valueOf(f.Value)})
	}
	return list
}

// summarize puts a call's first texts and numbers on one line, for telling rows apart.
func (a *App) summarize(c approval.Call) string {
	var line strings.Builder
	for _, f := range c.Arguments.Fields() {
		if line.Len() > summaryLength || f.Value[0] == '{' || f.Value[0] == '[' || a.isAmount(c, f.Name) {
			continue
		}
		if v := valueOf(f.Value); v.Style != templates.StyleAbsent {
			if line.Len() > 0 {
				line.WriteString(" · ")
			}
			line.WriteString(a.argumentLabel(c, f.Name) + ": " + approval.Prefix(v.Text, summaryLength))
		}
	}
	return line.String()
}
