package expr

import (
	"encoding/json"
	"math/big"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"countersign/internal/approval"
)

const (
	unreadable = "the arguments or facts are not a JSON object"
	unfitBody  = "its body is too long, or is not of the kind that is expected"
	noAmount   = "the amount is missing"
)

// Vars are the values of an expression's variables.
type Vars map[string]any

// VarsOf returns all that an expression may see of a call. No more of its arguments and facts
// is read than is asked for: they may be large, and rules are evaluated inside transactions.
func VarsOf(c approval.Call) Vars {
	return Vars{
		"args":      func() ref.Val { return object(c.Arguments) },
		"facts":     func() ref.Val { return object(approval.Arguments(c.Facts)) },
		"amount":    func() ref.Val { return amount(c.Amount) },
		"currency":  c.Currency,
		"tool":      c.Tool,
		"agent":     c.Agent,
		"requester": requesterOf(c),
		"call":      map[string]string{"id": c.ID},
	}
}

// SetTotal binds total and count.
func (v Vars) SetTotal(total *big.Rat, count int) { v["total"], v["count"] = number(total), count }

// SetResponse binds response, whose body is JSON or else text.
func (v Vars) SetResponse(status int, body string) {
	var content ref.Val = types.String(body)
	if text := []byte(strings.TrimSpace(body)); json.Valid(text) {
		content = readValue(text)
	}
	v["response"] = map[string]any{"status": status, "body": content}
}

// SetUnreadResponse binds a response whose body fails the expressions that read it.
func (v Vars) SetUnreadResponse(status int) {
	v["response"] = map[string]any{"status": status, "body": types.NewErr(unfitBody)}
}

func amount(a approval.Amount) ref.Val {
	if a == "" {
		return types.NewErr(noAmount)
	}
	return parseNumber(json.Number(a))
}

// object reads JSON for CEL. What cannot be read fails the expressions that look at it.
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

// lazyValue is valid JSON that is read when an expression first looks at it.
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
