package inbox

import (
	"countersign/internal/app/inbox/form"
	"countersign/internal/app/view"
	"countersign/internal/tools"
	"countersign/web/templates"
)

func editField(f form.Field) templates.EditField {
	v := templates.EditField{Input: templates.Input{Name: f.Key(), Label: f.Title, Value: f.Text, Hint: f.Description, Error: f.Error, Autocomplete: "off"}}
	v.OriginKey, v.Origin = f.OriginKey(), f.Origin()
	switch {
	case !f.Editable:
	case f.Kind == tools.KindText:
		v.Control = templates.ControlLine
	case f.Kind == tools.KindLongText:
		v.Control = templates.ControlLines
	case f.Kind == tools.KindJSON:
		v.Control, v.Label = templates.ControlJSON, f.Title+" (JSON)"
	case f.Kind == tools.KindBoolean || f.Kind == tools.KindChoice:
		v.Control, v.Options = templates.ControlSelect, editOptions(f)
	default:
		v.Control = templates.ControlNumber
		if f.Unit.Currency != "" {
			v.Label += " in " + f.Unit.Currency
		}
	}
	return v
}

func editOptions(f form.Field) []templates.Option {
	var options []templates.Option
	if !f.Required || f.Value == nil || f.Unset() && f.Kind == tools.KindBoolean {
		options = append(options, templates.Option{Label: "Not set"})
	}
	if f.Kind == tools.KindBoolean {
		return append(options, templates.Option{Value: "true", Label: "Yes"}, templates.Option{Value: "false", Label: "No"})
	}
	for _, choice := range f.Choices {
		label := view.Value(choice).Text
		if label == "" {
			label = string(choice)
		}
		options = append(options, templates.Option{Value: string(choice), Label: label})
	}
	return options
}
