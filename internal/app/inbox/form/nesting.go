package form

import (
	"encoding/json"
	"slices"
	"strconv"

	"countersign/internal/approval"
)

// mostNeighbours is how many members a nested value may have for its fixed ones to be shown too.
const mostNeighbours = 100

// addMembers adds the fields of an object or a list, which may be absent.
func (form *Form) addMembers(at approval.Path, label string, container json.RawMessage) {
	members := approval.Children(container)
	showFixed := at == nil || len(members) <= mostNeighbours
	for _, m := range append(members, form.addable(at, container, members)...) {
		path, isItem := append(slices.Clip(at), m.Name), isList(container, m.Name)
		editable, leadsOn := form.tool.Editable(path), len(form.tool.EditableWithin(path)) > 0
		switch title := form.tool.PathLabel(label, path, isItem); {
		case !editable && leadsOn && (m.Value == nil || approval.IsContainer(m.Value)), editable && form.isRecord(path, m.Value):
			form.addMembers(path, title, m.Value)
		case editable || m.Value != nil && showFixed:
			f := form.newField(path, title, m.Value)
			f.Required = f.Required || isItem && m.Value != nil // without it, the later items would move up
			form.Fields = append(form.Fields, f)
		}
	}
}

// isRecord reports an object of a few declared members. Any other that is editable as a whole is typed as JSON.
func (form *Form) isRecord(at approval.Path, value json.RawMessage) bool {
	declared := len(form.tool.MembersAt(at))
	return value != nil && value[0] == '{' && declared > 0 && declared+len(approval.Children(value)) <= mostNeighbours
}

// addable returns the members that a container lacks and an edit might give it.
func (form *Form) addable(at approval.Path, container json.RawMessage, members []approval.Field) (absent []approval.Field) {
	var names []string
	if at == nil {
		for _, property := range form.tool.Properties() {
			names = append(names, property.Name)
		}
	} else if form.tool.Editable(at) {
		names = form.tool.MembersAt(at)
	}
	for _, path := range form.tool.EditableWithin(at) {
		if len(path) > max(len(at), 1) {
			names = append(names, path[len(at)])
		}
	}
	for _, name := range names {
		named := func(f approval.Field) bool { return f.Name == name }
		leavesGap := isList(container, name) && name != strconv.Itoa(len(members))
		if !leavesGap && !slices.ContainsFunc(members, named) && !slices.ContainsFunc(absent, named) {
			absent = append(absent, approval.Field{Name: name})
		}
	}
	return absent
}

// isList takes an absent container for a list if its member is named by a number.
func isList(container json.RawMessage, member string) bool {
	if container != nil {
		return container[0] == '['
	}
	_, err := strconv.Atoi(member)
	return err == nil
}

// change is a new value at a path, or nil to take it out.
type change struct {
	path  approval.Path
	value json.RawMessage
}

// apply makes the changes inside a value, which may be absent. All else keeps its JSON.
func apply(value json.RawMessage, changes []change) json.RawMessage {
	switch {
	case len(changes) == 0:
		return value
	case len(changes[0].path) == 0:
		return changes[0].value
	}
	members, within := approval.Children(value), map[string][]change{}
	for _, m := range members {
		within[m.Name] = nil
	}
	for _, c := range changes {
		name := c.path[0]
		if _, present := within[name]; !present {
			members = append(members, approval.Field{Name: name})
		}
		within[name] = append(within[name], change{c.path[1:], c.value})
	}
	var kept []approval.Field
	var items []json.RawMessage
	for _, m := range members {
		if m.Value = apply(m.Value, within[m.Name]); m.Value != nil {
			kept, items = append(kept, m), append(items, m.Value)
		}
	}
	if isList(value, changes[0].path[0]) {
		return approval.Array(items)
	}
	return approval.Object(kept)
}
