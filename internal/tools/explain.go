package tools

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"countersign/internal/approval"
)

// maxFaults is how many are named at once: enough for a model to fix a call in one go.
const maxFaults = 5

// explain turns the schema library's tree of errors into sentences.
func explain(err error) *approval.Error {
	tree, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return place{}.refuse("do not fit the tool's schema")
	}
	var faults []*approval.Error
	for _, leaf := range leaves(tree) {
		faults = append(faults, refusals(leaf)...)
	}
	slices.SortFunc(faults, func(a, b *approval.Error) int { return strings.Compare(a.Message, b.Message) })
	faults = slices.CompactFunc(faults, func(a, b *approval.Error) bool { return a.Message == b.Message })
	first := faults[0]
	for _, fault := range faults[1:min(len(faults), maxFaults)] {
		first.Message += " " + fault.Message
	}
	if len(faults) > maxFaults {
		first.Message += fmt.Sprintf(" And %d more.", len(faults)-maxFaults)
	}
	return first
}

// leaves returns the errors that must each be fixed. Alternatives stay together as one.
func leaves(e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	var found []*jsonschema.ValidationError
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			found = append(found, leaves(cause)...)
		}
	}
	if found == nil {
		return []*jsonschema.ValidationError{e}
	}
	return found
}

func refusals(e *jsonschema.ValidationError) []*approval.Error {
	at := place(e.InstanceLocation)
	each := func(names []string, predicate string) (faults []*approval.Error) {
		for _, name := range names {
			faults = append(faults, append(slices.Clip(at), name).refuse("%s", predicate))
		}
		return faults
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing, "is required")
	case *kind.AdditionalProperties:
		return each(k.Properties, "is not one that the tool takes")
	default:
		return []*approval.Error{at.refuse("%s", shorten(requirement(e), 500))}
	}
}

// requirement says what the value must be.
func requirement(e *jsonschema.ValidationError) string {
	switch k := e.ErrorKind.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Required:
		return "must have " + quote(k.Missing[0])
	case *kind.Enum:
		return "must be one of " + joinJSON(k.Want)
	case *kind.Const:
		return "must be " + joinJSON([]any{k.Want})
	case *kind.Minimum:
		return "must be at least " + digits(k.Want)
	case *kind.Maximum:
		return "must be at most " + digits(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be greater than " + digits(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + digits(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + digits(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have a length of at least %d", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have a length of at most %d", k.Want)
	case *kind.Pattern:
		return "must match the pattern " + k.Want
	case *kind.Format:
		return fmt.Sprintf("must be a valid %s (%v)", k.Want, k.Err)
	case *kind.FalseSchema:
		return "must be left out"
	case *kind.AnyOf, *kind.OneOf:
		if len(e.Causes) > 0 {
			return alternatives(e)
		}
	}
	return "must fit the schema: " + e.ErrorKind.LocalizedString(message.NewPrinter(language.English))
}

// alternatives names the first thing wrong with each form that the value may take.
func alternatives(e *jsonschema.ValidationError) string {
	var forms []string
	for _, cause := range e.Causes {
		leaf := leaves(cause)[0]
		form := requirement(leaf)
		if len(leaf.InstanceLocation) > len(e.InstanceLocation) {
			form = fmt.Sprintf("must have a %s that %s", quote(strings.Join(leaf.InstanceLocation[len(e.InstanceLocation):], ".")), form)
		}
		forms = append(forms, form)
	}
	return strings.Join(slices.Compact(forms), "; or ")
}

func digits(r *big.Rat) string {
	places, _ := r.FloatPrec()
	return r.FloatString(places)
}

func joinJSON(values []any) string {
	var texts []string
	for _, value := range encodeEach(values) {
		texts = append(texts, string(value))
	}
	return strings.Join(texts, ", ")
}
