// Package llm is the neutral form of a model request. Each subpackage turns it
// into one provider's wire format.
package llm

import (
	"context"
	"encoding/json"

	"countersign/internal/approval"
)

// Model makes one attempt at one streamed response. It hands each piece of
// the answer's text to onText, and returns only a response that arrived whole.
type Model interface {
	Generate(ctx context.Context, req Request, onText func(piece string)) (Reply, error)
}

// Request is all that a model is asked with.
type Request struct {
	Model        string // the provider's own name for it
	Instructions string
	Tools        []Tool
	Choice       approval.ToolChoice
	Options      map[string]json.RawMessage // extra fields of the provider's request
	Messages     []Message

	Window   int  // the model's context in tokens; 0 if it is not known
	Fallback bool // another model is asked if this one fails, so it gets little patience
}

// Tool declares a tool to the model, with a name and a schema that every provider accepts.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Message is a user's text or, with Assistant set, an earlier step. A step
// holds the results of its calls, so none can go unanswered.
type Message struct {
	Assistant bool
	Update    bool // the text is the gate's, and holds results
	Text      string
	Calls     []Call
	Native    json.RawMessage // set only where this provider and model made the step with these instructions and tools
}

// Call is a call as the model wrote it. CallID and Result are set only in history.
type Call struct {
	approval.ModelCall
	Result approval.ModelResult
}

// Reply is one whole response.
type Reply struct {
	Text   string
	Calls  []approval.ModelCall // with the arguments byte for byte, valid or not
	Native json.RawMessage
	Tokens Tokens // zero if the provider did not say

	// Set by Ask.
	ChoiceIgnored bool // a forced tool choice was not obeyed
	Shortened     bool // the model did not get the whole history
}
