// Package form turns a call's arguments into form fields, and what was typed
// into them back into arguments. A field that was not touched keeps its exact JSON.
package form

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/tools"
)

// Form is a call's arguments in their written order, then those that could be added.
// An argument that has something editable inside it is spread over several fields.
type Form struct {
	Fields []Field

	tool *tools.Tool
	args approval.Arguments
	unit money.Unit
}

// New returns the form as it first appears.
func New(tool *tools.Tool, c approval.Call) *Form {
	form := &Form{tool: tool, args: c.Arguments, unit: money.Of(c)}
	if c.Currency == "" { // the tool may have gained one
		form.unit = tool.Unit("")
	}
	form.addMembers(nil, "", json.RawMessage(c.Arguments))
	return form
}

// Editable reports whether there is anything to change.
func (form *Form) Editable() bool {
	return slices.ContainsFunc(form.Fields, func(f Field) bool { return f.Editable })
}

// CountIn has the amount read in another unit than the call's. One that is left untouched keeps its number.
func (form *Form) CountIn(unit money.Unit) {
	form.unit = unit
	if f := form.fieldOf(form.tool.AmountPath); f != nil && f.isAmount {
		f.Unit = unit
	}
}

// WithoutAmount returns what was typed into the other fields.
func (form *Form) WithoutAmount(typed url.Values) url.Values {
	typed = maps.Clone(typed)
	if f := form.fieldOf(form.tool.AmountPath); f != nil && f.isAmount {
		typed.Del(f.Key())
	}
	return typed
}

// Touched returns only what the person changed in a form that may be of an
// earlier revision, so that its other fields do not undo a colleague's edit.
func (form *Form) Touched(typed url.Values) url.Values {
	typed = maps.Clone(typed)
	for _, f := range form.Fields {
		if typed.Get(f.OriginKey()) == originOf(typed.Get(f.Key())) {
			typed.Del(f.Key())
		}
	}
	return typed
}

// Read takes in what was typed and returns the arguments that it stands for.
// If a field cannot be read, that field has an Error, its value stays, and ok is false.
func (form *Form) Read(typed url.Values) (args approval.Arguments, ok bool) {
	var changes []change
	for i := range form.Fields {
		f := &form.Fields[i]
		if f.Error = ""; !typed.Has(f.Key()) {
			continue
		}
		switch value, err := f.read(typed.Get(f.Key())); {
		case err == nil && bytes.Equal(value, f.Value):
		case !f.Editable: // the form may be older than the configuration
			f.Error = f.Title + " cannot be changed."
		case err != nil:
			f.Error = err.Error()
		default:
			changes = append(changes, change{f.Path, value})
		}
	}
	args = approval.Arguments(apply(json.RawMessage(form.args), changes))
	form.checkAmount(args)
	return args, !slices.ContainsFunc(form.Fields, func(f Field) bool { return f.Error != "" })
}

// checkAmount goes by the arguments, since the amount may have been typed as a part of some JSON.
func (form *Form) checkAmount(args approval.Arguments) {
	amount := form.tool.AmountOf(args)
	if amount == form.tool.AmountOf(form.args) {
		return
	}
	if f, err := form.fieldOf(form.tool.AmountPath), form.unit.CheckWhole(amount); f != nil && err != nil {
		f.Error = err.Error()
	}
}

// Refuse shows a refusal at the field that it names, and reports whether there is one.
func (form *Form) Refuse(refusal *approval.Error) bool {
	path := refusal.Path
	if path == nil && refusal.Field != "" && refusal.Field == form.tool.AmountPath.String() {
		path = form.tool.AmountPath
	}
	f := form.fieldOf(path)
	if f != nil {
		f.Error = refusal.Message
	}
	return f != nil
}

// fieldOf returns the field in which the value at a path is typed, or nil.
func (form *Form) fieldOf(path approval.Path) *Field {
	i := slices.IndexFunc(form.Fields, func(f Field) bool { return f.Editable && path.Within(f.Path) })
	if i < 0 {
		return nil
	}
	return &form.Fields[i]
}

// Focus returns the field to start at: the first with an error, or else the first that can be changed.
func (form *Form) Focus() int {
	if i := slices.IndexFunc(form.Fields, func(f Field) bool { return f.Error != "" }); i >= 0 {
		return i
	}
	return slices.IndexFunc(form.Fields, func(f Field) bool { return f.Editable })
}
