package llmtest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// schema is a tool's parameters, or a schema inside them.
type schema map[string]any

// checkRoot is what OpenAI and Anthropic both ask.
func (s schema) checkRoot(tool string) error {
	if s["type"] != "object" || s["oneOf"] != nil || s["anyOf"] != nil || s["allOf"] != nil {
		return fmt.Errorf("the schema of %q must be an object, without oneOf, anyOf or allOf at the top level", tool)
	}
	return s.each(func(s schema) error {
		_, flag := s["exclusiveMinimum"].(bool)
		_, tuple := s["items"].([]any)
		required, hasRequired := s["required"]
		if _, isList := required.([]any); flag || tuple || hasRequired && !isList {
			return fmt.Errorf("the schema of %q must match JSON Schema draft 2020-12", tool)
		}
		return nil
	})
}

func (s schema) checkForOpenAI(tool string) error {
	switch {
	case s["enum"] != nil || s["not"] != nil:
		return fmt.Errorf("the schema of %q must not have enum or not at the top level", tool)
	case s["properties"] == nil:
		return fmt.Errorf("invalid schema for function %q: object schema missing properties", tool)
	}
	return errors.Join(s.checkRoot(tool), s.each(func(s schema) error {
		kinds, _ := s["type"].([]any)
		if slices.Contains(append(kinds, s["type"]), "array") && s["items"] == nil {
			return fmt.Errorf("invalid schema for function %q: array schema missing items", tool)
		}
		return nil
	}))
}

var propertyKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func (s schema) checkForAnthropic(tool string) error {
	properties, _ := s["properties"].(object)
	for name := range properties {
		if !propertyKey.MatchString(name) {
			return fmt.Errorf("%s: property keys should match pattern %s", tool, propertyKey)
		}
	}
	return s.checkRoot(tool)
}

// each checks the schema, its properties, items and branches.
func (s schema) each(check func(schema) error) error {
	inner, _ := s["anyOf"].([]any)
	inner = append(inner, s["items"])
	properties, _ := s["properties"].(object)
	for _, property := range properties {
		inner = append(inner, property)
	}
	errs := []error{check(s)}
	for _, value := range inner {
		if child, ok := value.(object); ok {
			errs = append(errs, schema(child).each(check))
		}
	}
	return errors.Join(errs...)
}
