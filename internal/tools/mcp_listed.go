package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/approval"
	"countersign/internal/schema"
)

// IsMCP reports whether an MCP server has the tool.
func (t *Tool) IsMCP() bool { return t.mcp != nil }

// Annotations returns what an MCP server says of its tool, or nil. They are for the gateway's clients, and nothing
// here may go by them. One of the wrong type is left out, since a client would refuse the whole list.
func (t *Tool) Annotations() json.RawMessage {
	if !t.IsMCP() {
		return nil
	}
	fields := approval.Arguments(t.mcp.server.allSecrets().spellings().cleanJSON(t.mcp.listed.Annotations)).Fields()
	if fields == nil {
		return nil
	}
	return approval.Object(slices.DeleteFunc(fields, func(f approval.Field) bool {
		switch f.Name {
		case "title":
			return f.Value[0] != '"'
		case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint":
			return string(f.Value) != "true" && string(f.Value) != "false"
		}
		return false
	}))
}

// OutputSchema is an MCP tool's, as the gateway lists it.
type OutputSchema struct {
	Listed   json.RawMessage
	compiled *jsonschema.Schema
}

// OutputSchema returns nil if the tool has none that clients can use.
func (t *Tool) OutputSchema() *OutputSchema {
	if !t.IsMCP() {
		return nil
	}
	return t.mcp.outputSchema()
}

// Admits reports whether a client that has the schema takes the structured content.
func (s *OutputSchema) Admits(structured json.RawMessage) bool {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(structured))
	return err == nil && s.compiled.Validate(value) == nil
}

func (t *mcpTool) compileOutputSchema(editable bool) *OutputSchema {
	if !approval.Present(t.listed.OutputSchema) {
		return nil
	}
	s, err := newOutputSchema(t.server.allSecrets().spellings().cleanJSON(t.listed.OutputSchema), editable)
	if err != nil {
		t.server.log.Warn("an MCP tool's output schema is not listed", "tool", t.listed.Name, "cause", shorten(err.Error(), 1000))
	}
	return s
}

func newOutputSchema(written json.RawMessage, editable bool) (*OutputSchema, error) {
	if written == nil {
		return nil, errors.New("it nests too deeply, or has a number that is too large")
	}
	object, err := objectSchema(written)
	if err != nil {
		return nil, errors.New("it does not describe an object")
	}
	listed, err := schema.Output(object)
	if err != nil {
		return nil, err
	}
	if editable { // some clients show their model only structured content, so an edit is told there too
		listed = schema.Admitting(listed, approval.NoticeMember)
	}
	compiled, err := compileSchema(listed, ownCompiler()) // the TypeScript client checks formats too
	if err != nil {
		return nil, err
	}
	return &OutputSchema{listed, compiled}, nil
}
