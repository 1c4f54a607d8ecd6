package tools

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/approval"
)

// Kind is the sort of form field that suits an argument.
type Kind string

// The kinds.
const (
	KindText     Kind = "text"
	KindLongText Kind = "long text"
	KindNumber   Kind = "number"
	KindInteger  Kind = "integer"
	KindBoolean  Kind = "boolean"
	KindChoice   Kind = "choice"
	KindJSON     Kind = "json"
)

// Property is an argument, or a part of one, that the schema declares.
type Property struct {
	Name        string
	Title       string
	Description string
	Kind        Kind
	Choices     []json.RawMessage // for KindChoice
	Required    bool
}

// Properties returns the declared top-level arguments in their written order.
func (t *Tool) Properties() []Property { return t.properties }

// PropertyAt describes the value at a path, and reports whether the schema declares it.
func (t *Tool) PropertyAt(path approval.Path) (Property, bool) {
	outer, name := t.schemaAt(path[:len(path)-1]), path[len(path)-1]
	schema := declaredIn(outer, name)
	if schema == nil {
		return Property{Name: name}, false
	}
	required := slices.ContainsFunc(bindingSchemas(outer), func(s *jsonschema.Schema) bool { return slices.Contains(s.Required, name) })
	return property(name, schema, required), true
}

// MembersAt returns, sorted, the names that the schema declares in the object at a path.
func (t *Tool) MembersAt(path approval.Path) (names []string) {
	for _, s := range applicable([]*jsonschema.Schema{t.schemaAt(path)}) {
		names = slices.AppendSeq(names, maps.Keys(s.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *Tool) schemaAt(path approval.Path) *jsonschema.Schema {
	schema := t.schema
	for _, name := range path {
		schema = declaredIn(schema, name)
	}
	return schema
}

// declaredIn returns the schema of a named member or of an item, or nil. Schemas
// for any other name do not count: their title would hide the name itself.
func declaredIn(outer *jsonschema.Schema, name string) *jsonschema.Schema {
	schemas := applicable([]*jsonschema.Schema{outer})
	for _, s := range schemas {
		if member, ok := s.Properties[name]; ok {
			return member
		}
	}
	if position, err := strconv.ParseUint(name, 10, 16); err == nil {
		return cmp.Or(itemSchemas(schemas, int(position))...)
	}
	return nil
}

func describe(text json.RawMessage, root *jsonschema.Schema) []Property {
	var names, required []string
	for _, f := range approval.Arguments(approval.Arguments(text).Get("properties")).Fields() {
		names = append(names, f.Name)
	}
	for _, s := range bindingSchemas(root) {
		required = append(required, s.Required...)
	}
	declared := map[string]*jsonschema.Schema{}
	for _, s := range slices.Backward(applicable([]*jsonschema.Schema{root})) {
		maps.Copy(declared, s.Properties)
	}
	var properties []Property
	for _, name := range append(names, slices.Sorted(maps.Keys(declared))...) {
		if s, ok := declared[name]; ok {
			properties = append(properties, property(name, s, slices.Contains(required, name)))
			delete(declared, name)
		}
	}
	return slices.Clip(properties)
}

func property(name string, schema *jsonschema.Schema, required bool) Property {
	p := Property{Name: name, Title: cmp.Or(schema.Title, Label(name)), Required: required}
	for _, s := range bindingSchemas(schema) {
		p.Description = cmp.Or(p.Description, s.Description)
		if p.Choices == nil && s.Enum != nil {
			p.Kind, p.Choices = KindChoice, encodeEach(s.Enum.Values)
		}
		p.Kind = cmp.Or(p.Kind, kindOf(name, s))
	}
	p.Kind = cmp.Or(p.Kind, KindJSON)
	return p
}

// bindingSchemas returns the schemas that any value but null must fit.
func bindingSchemas(root *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{root}
	for i := 0; i < len(all); i++ {
		next := append([]*jsonschema.Schema{all[i].Ref}, all[i].AllOf...)
		if forms := slices.DeleteFunc(slices.Concat(all[i].AnyOf, all[i].OneOf), onlyNull); len(forms) == 1 {
			next = append(next, forms[0])
		}
		all = append(all, slices.DeleteFunc(next, func(s *jsonschema.Schema) bool { return s == nil || slices.Contains(all, s) })...)
	}
	return all
}

func onlyNull(s *jsonschema.Schema) bool { return s.Types != nil && typeOf(s) == "" }

// typeOf names the schema's types, apart from null.
func typeOf(s *jsonschema.Schema) string {
	if s.Types == nil {
		return ""
	}
	return strings.Join(slices.DeleteFunc(s.Types.ToStrings(), func(t string) bool { return t == "null" }), " ")
}

// longLine is the maxLength beyond which text gets more than one line.
const longLine = 255

var proseName = regexp.MustCompile(`(?i)\b(body|content|contents|text|message|description|comment|notes?|html|markdown|sql|script)$`)

// TextKind is the kind of a text of which only the name is known.
func TextKind(name string) Kind {
	if proseName.MatchString(Label(name)) {
		return KindLongText
	}
	return KindText
}

func kindOf(name string, s *jsonschema.Schema) Kind {
	switch typeOf(s) {
	case "number":
		return KindNumber
	case "integer":
		return KindInteger
	case "boolean":
		return KindBoolean
	case "string":
		if s.MaxLength == nil {
			return TextKind(name)
		} else if *s.MaxLength > longLine {
			return KindLongText
		}
		return KindText
	default:
		return ""
	}
}

// encodeEach writes values that came from JSON, and so can be written.
func encodeEach(values []any) []json.RawMessage {
	var texts []json.RawMessage
	for _, value := range values {
		if text, err := approval.Marshal(value); err == nil {
			texts = append(texts, text)
		}
	}
	return texts
}
