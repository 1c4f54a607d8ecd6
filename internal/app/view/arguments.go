package view

import (
	"encoding/json"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// Arguments returns a call's arguments, each edited one beside what was first asked.
func Arguments(p *policy.Snapshot, c approval.Call) templates.Arguments {
	args := templates.Arguments{List: Compare(p, p.Tools.Settings(c.Tool).Asked(c), c), Old: "Asked", New: "Changed to"}
	if c.Decision == approval.Edited {
		args.New = "Approved"
	}
	return args
}

// Compare lists the arguments after, each changed one beside its value before.
// A change inside an argument has a line of its own, named by its path.
func Compare(p *policy.Snapshot, before, after approval.Call) []templates.Argument {
	if after.Decision == approval.Invalid {
		return []templates.Argument{{Label: "As written", Value: templates.Value{Text: string(after.Arguments)}}}
	}
	k := comparison{
		before: ValuesOf(p, before), after: ValuesOf(p, after), unsent: map[string]bool{},
		edited:  before.Arguments != after.Arguments,
		newUnit: before.Currency != "" && after.Amount != "" && !money.Of(before).Equal(money.Of(after)),
	}
	if after.Request != nil {
		for _, name := range after.Request.Unsent {
			k.unsent[name] = true
		}
	}
	return k.members(nil, "", json.RawMessage(before.Arguments), json.RawMessage(after.Arguments))
}

type comparison struct {
	before, after Values
	edited        bool
	newUnit       bool // so the same number is other money
	unsent        map[string]bool
}

// members compares two objects or two lists. Either may be absent.
func (k comparison) members(at approval.Path, label string, was, is json.RawMessage) (list []templates.Argument) {
	before := approval.Children(was)
	old := approval.ByName(before)
	add := func(name string, value json.RawMessage) {
		path := append(slices.Clip(at), name)
		list = append(list, k.lines(path, k.after.tool.PathLabel(label, path, isList(was) || isList(is)), old[name], value)...)
		delete(old, name)
	}
	for _, f := range approval.Children(is) {
		add(f.Name, f.Value)
	}
	for _, f := range before {
		if old[f.Name] != nil {
			add(f.Name, nil)
		}
	}
	return list
}

func (k comparison) lines(path approval.Path, label string, was, is json.RawMessage) []templates.Argument {
	changed := k.edited && approval.Canonical(was) != approval.Canonical(is) || k.newUnit && k.after.tool.AmountPath.Within(path)
	if changed && !k.before.asJSON && !k.after.asJSON && pairUp(was, is) {
		return k.members(path, label, was, is)
	}
	line := templates.Argument{Label: label, Value: k.after.At(path, is), Unsent: k.unsent[path[0]]}
	if changed {
		line.Was = new(k.before.At(path, was))
		markChanges(line.Was, &line.Value)
	}
	return []templates.Argument{line}
}

// pairUp reports whether two values can be compared member by member. The items of a list that grew or shrank may have moved.
func pairUp(was, is json.RawMessage) bool {
	switch {
	case was == nil || is == nil:
		return nested(was) || nested(is)
	case isList(was) && isList(is):
		return len(approval.Items(was)) == len(approval.Items(is))
	}
	return was[0] == '{' && is[0] == '{'
}

func isList(value json.RawMessage) bool { return len(value) > 0 && value[0] == '[' }
