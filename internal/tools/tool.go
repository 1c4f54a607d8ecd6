package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/approval"
	"countersign/internal/config"
)

const defaultTimeout = 30 * time.Second

// Tool is something that an agent can call. It never changes once published.
type Tool struct {
	Name           string
	Title          string
	Description    string
	Schema         json.RawMessage // always has "type": "object"
	Amount         *config.Amount
	AmountPath     approval.Path // nil without an Amount
	Timeout        time.Duration
	Idempotent     bool
	External       bool
	RefreshesFacts bool
	Polling        Polling

	editableNames []string
	editable      []approval.Path // an empty one is all arguments
	schema        *jsonschema.Schema
	properties    []Property
	currency      *template // if it varies
	team          *team     // nil leaves it to the agent
	facts         *factSource
	endpoint      *endpoint // of an HTTP tool
	mcp           *mcpTool  // of an MCP tool
}

// newTool takes the settings that need no compiling.
func newTool(name string, entry config.Tool) *Tool {
	t := &Tool{
		Name:           name,
		Title:          cmp.Or(entry.Title, Label(name)),
		Description:    entry.Description,
		Amount:         entry.Amount,
		Timeout:        cmp.Or(entry.Timeout, defaultTimeout),
		Idempotent:     entry.Idempotent,
		External:       entry.External,
		RefreshesFacts: entry.Facts != nil && entry.Facts.Refresh,
		editableNames:  entry.Editable,
	}
	if entry.HTTP != nil && entry.HTTP.Outcome.Poll != nil {
		t.Polling = Polling{entry.HTTP.Outcome.Poll.Every, entry.HTTP.Outcome.Poll.For}
	}
	t.resolvePaths()
	return t
}

// Run makes exactly one attempt, within the tool's timeout.
func (t *Tool) Run(ctx context.Context, c approval.Call) Result {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	switch {
	case t.External:
		return notSent("its caller runs this tool")
	case t.mcp != nil:
		return t.mcp.call(ctx, c).presentable(t.mcp.server.allSecrets())
	default:
		return t.endpoint.call(ctx, c)
	}
}
