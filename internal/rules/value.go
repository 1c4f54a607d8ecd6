package rules

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"countersign/internal/approval"
)

const unreadable = "the arguments or facts are not a JSON object"

// variables reads no more of the arguments and facts than a rule asks for: they
// may be large, and rules are evaluated inside transactions.
func variables(in Input) map[string]any {
	return map[string]any{
		"args":      func() ref.Val { return object(in.Arguments) },
		"facts":     func() ref.Val { return object(approval.Arguments(in.Facts)) },
		"tool":      in.Tool,
		"agent":     in.Agent,
		"requester": map[string]any{"id": in.Requester, "roles": in.Roles},
	}
}

// object reads JSON for CEL. What cannot be read fails the rules that look at it.
func object(text approval.Arguments) ref.Val {
	fields := text.Fields()
	if fields == nil && text != "" && text != "null" && !text.IsObject() {
		return types.NewErr(unreadable)
	}
	members := make(map[string]any, len(fields))
	for _, f := range fields {
		members[f.Name] = &lazyValue{text: f.Value}
	}
	return types.NewStringInterfaceMap(lazyAdapter{}, members)
}

func list(text json.RawMessage) ref.Val {
	items := approval.Items(text)
	values, members := make([]lazyValue, len(items)), make([]any, len(items))
	for i, item := range items {
		values[i].text, members[i] = item, &values[i]
	}
	return types.NewList(lazyAdapter{}, members)
}

// lazyValue is valid JSON that is read when a rule first looks at it.
type lazyValue struct {
	text  json.RawMessage
	value ref.Val
}

// lazyAdapter is how CEL gets at the members of our objects and lists.
type lazyAdapter struct{}

func (lazyAdapter) NativeToValue(member any) ref.Val {
	lazy, ok := member.(*lazyValue)
	if !ok {
		return types.DefaultTypeAdapter.NativeToValue(member)
	}
	if lazy.value == nil {
		lazy.value = readValue(lazy.text)
	}
	return lazy.value
}

func readValue(text json.RawMessage) ref.Val {
	switch text[0] {
	case '{':
		return object(approval.Arguments(text))
	case '[':
		return list(text)
	case '"':
		var s string
		_ = json.Unmarshal(text, &s) // it is a valid string
		return types.String(s)
	case 't', 'f':
		return types.Bool(text[0] == 't')
	case 'n':
		return types.NullValue
	}
	return parseNumber(json.Number(text))
}

// canonicalJSON returns a text that is equal for equal values.
func canonicalJSON(v ref.Val) (string, error) {
	if r, ok := rational(v); ok {
		if places, finite := r.FloatPrec(); finite {
			return r.FloatString(places), nil
		}
		return r.String(), nil
	}
	switch v := v.(type) {
	case types.Null:
		return "null", nil
	case types.String, types.Bool, types.Bytes, types.Timestamp, types.Duration:
		text, err := json.Marshal(v.Value())
		return string(text), err
	case traits.Mapper:
		pairs, err := each(v, func(key ref.Val) (string, error) {
			name, errName := canonicalJSON(key)
			value, errValue := canonicalJSON(v.Get(key))
			return name + ":" + value, errors.Join(errName, errValue)
		})
		slices.Sort(pairs)
		return "{" + strings.Join(pairs, ",") + "}", err
	case traits.Lister:
		items, err := each(v, canonicalJSON)
		return "[" + strings.Join(items, ",") + "]", err
	}
	return "", errors.New("calls cannot be grouped by this kind of value")
}

func each(v traits.Iterable, text func(ref.Val) (string, error)) ([]string, error) {
	var texts []string
	for it := v.Iterator(); it.HasNext() == types.True; {
		next, err := text(it.Next())
		if err != nil {
			return nil, err
		}
		texts = append(texts, next)
	}
	return texts, nil
}
