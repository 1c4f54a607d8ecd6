package audit

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/web/templates"
)

// filterForm is a filter form as it was sent, and what is wrong with it.
type filterForm struct {
	values  url.Values
	query   audit.Query
	refusal *approval.Error
}

// readFilterForm parses the named fields and passes them to load. It keeps a
// refusal of a field for the form to show.
func readFilterForm(c *app.Context, load func(audit.Query) error, names ...string) (f filterForm, err error) {
	f.values = pick(c.QueryParams(), names...)
	f.query = audit.Query{Text: f.values.Get("q"), Whole: f.values.Has("whole"), NoStanding: f.values.Get("standing") == "no", After: c.QueryParam("after")}
	if f.query.Filter, err = audit.ParseFilter(f.values); err == nil {
		err = load(f.query)
	}
	if refusal, _ := app.RefusalOf(err); refusal != nil && refusal.Field != "" {
		f.refusal, err = refusal, nil
	}
	return f, err
}

func (f filterForm) status() int {
	if f.refusal != nil {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func (f filterForm) problem() string {
	if f.refusal == nil {
		return ""
	}
	return f.refusal.Message
}

func (f filterForm) input(name, label string) templates.Input {
	return templates.Input{Name: name, Label: label, Value: f.values.Get(name)}
}

var isoDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?$`)

// period returns the two date fields. One holding anything else is a text field, which keeps it.
func (f filterForm) period() (fields [2]templates.Input) {
	for i, in := range []templates.Input{f.input("from", "From (UTC)"), f.input("to", "To (UTC)")} {
		if isoDate.MatchString(in.Value) && (f.refusal == nil || f.refusal.Field != in.Name) {
			in.Type = "date"
		}
		fields[i] = in
	}
	return fields
}

// choice returns a select that also offers its own value, which may no longer be configured.
func (f filterForm) choice(name, label, value string, names []string, title func(string) string) templates.Choice {
	choice := templates.Choice{Input: f.input(name, label), Options: []templates.Option{{Label: "All"}}}
	if choice.Value = value; value != "" && !slices.Contains(names, value) {
		names = append(names, value)
	}
	for _, name := range names {
		choice.Options = append(choice.Options, templates.Option{Value: name, Label: title(name)})
	}
	return choice
}

// pick returns those of the named parameters that have a value.
func pick(values url.Values, names ...string) url.Values {
	picked := url.Values{}
	for _, name := range names {
		if value := values.Get(name); value != "" {
			picked.Set(name, value)
		}
	}
	return picked
}

// withQuery returns a link with the parameters, and more given as names and values in turn.
func withQuery(path string, values url.Values, more ...string) string {
	values = maps.Clone(values)
	for pair := range slices.Chunk(more, 2) {
		values.Set(pair[0], pair[1])
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}
