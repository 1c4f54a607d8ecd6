package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const unreadable = "the arguments or facts are not a JSON object"

func variables(in Input) map[string]any {
	return map[string]any{
		"args":      object([]byte(in.Arguments)),
		"facts":     object(in.Facts),
		"tool":      in.Tool,
		"agent":     in.Agent,
		"requester": map[string]any{"id": in.Requester, "roles": in.Roles},
	}
}

// object reads JSON for CEL. What cannot be read fails the rules that look at it.
func object(text []byte) any {
	fields := map[string]any{}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if len(text) > 0 && dec.Decode(&fields) != nil {
		return types.NewErr(unreadable)
	}
	return exactNumbers(fields)
}

func exactNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		return parseNumber(v)
	case []any:
		for i := range v {
			v[i] = exactNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = exactNumbers(v[key])
		}
	}
	return v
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
