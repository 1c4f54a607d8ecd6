package templates

import (
	"cmp"

	"github.com/a-h/templ"
)

// current marks the link to the page that is shown.
func current(is bool) templ.Attributes {
	if !is {
		return nil
	}
	return templ.Attributes{"aria-current": "page"}
}

func (in Input) id() string { return cmp.Or(in.ID, in.Name) }

// kind makes an email a text: browsers refuse some valid addresses in an email field, and rewrite others.
func (in Input) kind() string {
	if in.Type == "" || in.Type == "email" {
		return "text"
	}
	return in.Type
}

// attributes are those that inputs, selects and text areas share.
func (in Input) attributes() templ.Attributes {
	attrs := templ.Attributes{"id": in.id(), "name": in.Name, "required": in.Required, "autofocus": in.Autofocus}
	if in.Type == "email" {
		attrs["inputmode"], attrs["autocapitalize"], attrs["spellcheck"] = "email", "none", "false"
	}
	if in.Autocomplete != "" {
		attrs["autocomplete"] = in.Autocomplete
	}
	if in.Draft != "" {
		attrs["data-draft"] = in.Draft
	}
	if in.Hint != "" {
		attrs["aria-describedby"] = in.id() + "-hint"
	}
	if in.Error != "" {
		attrs["aria-describedby"], attrs["aria-invalid"] = in.id()+"-error", "true"
	}
	return attrs
}
