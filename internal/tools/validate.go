package tools

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/approval"
)

// Validate returns the arguments as they are to be stored: compacted, with
// their digits and order untouched. Its error is an *approval.Error.
func (t *Tool) Validate(raw string) (approval.Arguments, error) {
	if len(raw) > approval.MaxArguments {
		return "", place{}.refuse("are too large: the limit is %d KiB", approval.MaxArguments>>10)
	}
	if strings.TrimSpace(raw) == "" {
		raw = "{}"
	}
	text, object, err := readObject(raw, true)
	if err != nil {
		return "", err
	}
	if err := checkSpelling(object, []*jsonschema.Schema{t.schema, {Required: t.namedArguments()}}, nil); err != nil {
		return "", err
	}
	if err := t.schema.Validate(object); err != nil {
		return "", explain(err)
	}
	args := approval.Arguments(text)
	if err := t.checkURLs(args); err != nil {
		return "", err
	}
	return args, nil
}

// namedArguments are those that the configuration relies on, declared or not.
func (t *Tool) namedArguments() []string {
	names := slices.Clone(t.editable)
	if t.Amount != nil {
		names = append(names, t.Amount.Argument)
	}
	return names
}

func (t *Tool) checkURLs(args approval.Arguments) (err error) {
	if t.endpoint != nil {
		_, err = t.endpoint.target(args)
	}
	if t.facts != nil && err == nil {
		_, err = t.facts.url.expand(args)
	}
	return err
}

// checkSpelling refuses a key that differs only by case from a declared one.
// The schema and the rules would overlook it, and the tool might not.
func checkSpelling(value any, schemas []*jsonschema.Schema, at place) error {
	if len(schemas) == 0 {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		return checkKeys(value, applicable(schemas), at)
	case []any:
		schemas = applicable(schemas)
		for i, item := range value {
			if err := checkSpelling(item, itemSchemas(schemas, i), append(at, strconv.Itoa(i))); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkKeys(object map[string]any, schemas []*jsonschema.Schema, at place) error {
	declared := declaredNames(schemas)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		here := append(at, key)
		if spellings := declared[fold(key)]; len(spellings) > 0 && !slices.Contains(spellings, key) {
			return here.refuse("must be spelled %s", quote(spellings[0]))
		}
		if err := checkSpelling(object[key], propertySchemas(schemas, key), here); err != nil {
			return err
		}
	}
	return nil
}

// place is the path to a value inside the arguments; empty for all of them.
type place []string

// refuse returns the sentence that has this place as its subject.
func (p place) refuse(format string, args ...any) *approval.Error {
	predicate := approval.Clean(fmt.Sprintf(format, args...))
	if len(p) == 0 {
		return approval.Errorf(approval.InvalidArguments, "The arguments %s.", predicate)
	}
	return approval.Errorf(approval.InvalidArguments, "The argument %s %s.", quote(strings.Join(p, ".")), predicate).At(p[0])
}

func quote(name string) string { return strconv.Quote(shorten(name, 100)) }

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return approval.Prefix(text, limit) + "…"
}
