package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/approval"
	"countersign/internal/config"
)

const defaultTimeout = 30 * time.Second

// Tool is something that an agent can call. It never changes once published.
type Tool struct {
	Name        string
	Title       string
	Description string
	Schema      json.RawMessage // always has "type": "object"
	Amount      *config.Amount
	Timeout     time.Duration
	Idempotent  bool
	External    bool

	editable   []string
	schema     *jsonschema.Schema
	properties []Property
	facts      *factSource
	endpoint   *endpoint // of an HTTP tool
	served     *served   // of an MCP tool
}

// Request is one attempt to run a call.
type Request struct {
	CallID    string
	Requester string
	Arguments approval.Arguments
}

// Result is how an attempt ended.
type Result struct {
	Outcome approval.Outcome // Succeeded, Failed or Unknown
	Text    string
}

// configured builds a tool from its entry under `tools`. An MCP tool starts
// the same way, whether it has an entry or not.
func (c *Catalog) configured(name string) (*Tool, config.Problems) {
	entry := c.cfg.Tools[name]
	t := &Tool{
		Name:        name,
		Title:       cmp.Or(entry.Title, Label(name)),
		Description: entry.Description,
		Amount:      entry.Amount,
		Timeout:     cmp.Or(entry.Timeout, defaultTimeout),
		Idempotent:  entry.Idempotent,
		External:    entry.External,
		editable:    entry.Editable,
	}
	var problems config.Problems
	report := func(key string, err error) {
		if err != nil {
			problems = append(problems, c.cfg.Problem("tools."+name+"."+key, "%v", err))
		}
	}
	var err error
	if entry.HTTP != nil || entry.External {
		report("parameters", t.setSchema(entry.Parameters, ownCompiler()))
	}
	if entry.HTTP != nil {
		t.endpoint, err = c.newEndpoint(*entry.HTTP)
		report("http.url", err)
	}
	if entry.Facts != nil {
		t.facts, err = c.newFactSource(*entry.Facts)
		report("facts.url", err)
	}
	return t, problems
}

// Run makes exactly one attempt, within the tool's timeout.
func (t *Tool) Run(ctx context.Context, req Request) Result {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	switch {
	case t.External:
		return notSent("its caller runs this tool")
	case t.served != nil:
		return t.served.call(ctx, req).presentable(t.served.server.secrets)
	default:
		return t.endpoint.call(ctx, req).presentable(t.endpoint.secrets)
	}
}

// AmountOf returns the tool's amount argument, if that is a JSON number.
func (t *Tool) AmountOf(args approval.Arguments) approval.Amount { return AmountOf(t.Amount, args) }

// AmountOf is Tool.AmountOf for a tool of which only the settings are known.
func AmountOf(amount *config.Amount, args approval.Arguments) approval.Amount {
	if amount == nil {
		return ""
	}
	value := args.Get(amount.Argument)
	if len(value) == 0 || value[0] != '-' && (value[0] < '0' || value[0] > '9') {
		return ""
	}
	return approval.Amount(value)
}

// Editable reports whether a person may change the argument.
func (t *Tool) Editable(argument string) bool {
	return slices.Contains(t.editable, "*") || slices.Contains(t.editable, argument)
}

// CheckEdit refuses an edit that changes, adds or removes an argument that is not editable.
func (t *Tool) CheckEdit(before, after approval.Arguments) error {
	old, edited := t.fixedValues(before), t.fixedValues(after)
	for _, f := range slices.Concat(before.Fields(), after.Fields()) {
		var change string
		switch was, is := old[f.Name], edited[f.Name]; {
		case was == is:
			continue
		case was == "":
			change = "added"
		case is == "":
			change = "removed"
		default:
			change = "changed"
		}
		return place{f.Name}.refuse("is not editable, so it cannot be %s", change)
	}
	return nil
}

func (t *Tool) fixedValues(args approval.Arguments) map[string]string {
	values := map[string]string{}
	for _, f := range args.Fields() {
		if !t.Editable(f.Name) {
			values[f.Name] = approval.Canonical(f.Value)
		}
	}
	return values
}
