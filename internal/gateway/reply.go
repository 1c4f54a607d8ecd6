package gateway

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/tools"
)

// reply is the gateway's words about a call, joined with its tool's output.
type reply struct {
	content    []approval.Item
	structured json.RawMessage
	notice     string // what the model must hear, even from a client that shows it only structured content
	isError    bool
	ownContent bool // it is the tool's items, and not the call's result, which has the structured content as text
}

// output never fails the answer: the call has run, and the client must hear of it.
func (x *exchange) output(c approval.Call) approval.Output {
	if tool, ok := x.policy.Tools.Get(c.Tool); ok && !tool.IsMCP() || !c.Outcome.Conclusive() {
		return approval.Output{}
	}
	output, err := x.Inbox.Output(x.requestCtx, x.actor, c)
	if err != nil {
		x.Log.Warn("a call's output was not read", "request", x.id, "call", c.ID, "error", err)
		return approval.Output{LeftOut: collectLater(c)}
	}
	return output
}

func collectLater(c approval.Call) string {
	return "Do not make the call again. This is only part of its output. To get all of it, call " +
		config.WaitTool + " with the call_id " + c.ID + "."
}

// outputSchema returns what a client checks the named tool's results against, or nil.
func (x *exchange) outputSchema(name string) *tools.OutputSchema {
	if tool, ok := x.policy.Tools.Lookup(x.agent, name); ok {
		return tool.OutputSchema()
	}
	return nil
}

func (x *exchange) reply(c approval.Call, joined bool, output approval.Output) *reply {
	words := x.words(c, joined)
	r := &reply{content: []approval.Item{approval.TextItem(words)}, structured: output.Structured, isError: !c.Outcome.Taken()}
	preface := strings.TrimSuffix(words, c.Result) // the words of a call that has an output end with its result
	if output.Content != nil {
		r.content, r.ownContent = prefaced(preface, output.Content), true
	}
	if output.LeftOut != "" {
		r.addText(output.LeftOut)
	}
	if r.notice = output.LeftOut; c.Decision == approval.Edited {
		r.notice = strings.TrimSpace(preface + output.LeftOut)
	}
	return r
}

// prefaced puts words into the first item if the model reads that, since some programs read no other.
func prefaced(words string, content []approval.Item) []approval.Item {
	first := &content[0]
	forModel := first.Annotations == nil || first.Annotations.Audience == nil || slices.Contains(first.Annotations.Audience, "assistant")
	switch {
	case words == "":
	case first.IsText() && forModel:
		first.Text = new(words + *first.Text)
	default:
		return slices.Insert(content, 0, approval.TextItem(strings.TrimSpace(words)))
	}
	return content
}

// addText keeps an answer of one text in one piece.
func (r *reply) addText(text string) {
	if only := &r.content[0]; len(r.content) == 1 && only.IsText() && only.Annotations == nil {
		only.Text = new(*only.Text + "\n" + text)
		return
	}
	r.content = append(r.content, approval.TextItem(text))
}

// unfit is why a success is marked as an error.
const unfit = "The call succeeded: do not make it again. This is marked as an error only because it has no output that fits the tool's schema.\n"

// result is one that a client takes, though it checks it against the schema, which may be nil. Such a client
// throws at structured content that does not fit, and at a success without any; its model would then call again.
func (r *reply) result(schema *tools.OutputSchema) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: r.isError}
	if structured := r.fitting(schema); structured != nil {
		result.StructuredContent = structured
	} else if schema != nil && !r.isError {
		if r.structured != nil && r.ownContent {
			r.addText(string(r.structured))
		}
		r.content, result.IsError = prefaced(unfit, r.content), true
	}
	for _, item := range r.content {
		result.Content = append(result.Content, content{item: item})
	}
	return result
}

// fitting returns the structured content, with the notice if the schema has room for it, or nil if it does not fit.
func (r *reply) fitting(schema *tools.OutputSchema) json.RawMessage {
	fits := func(structured json.RawMessage) bool { return schema == nil || schema.Admits(structured) }
	if r.structured == nil || !fits(r.structured) {
		return nil
	}
	if r.notice != "" {
		notice := approval.Field{Name: approval.NoticeMember, Value: approval.Quote(r.notice)}
		if noticed := approval.Object(slices.Insert(approval.Arguments(r.structured).Fields(), 0, notice)); fits(noticed) {
			return noticed
		}
	}
	return r.structured
}

// content writes an item as it is. The SDK's own types drop an empty text or name, which clients insist on.
type content struct {
	mcp.Content // only for the interface's unexported method
	item        approval.Item
}

func (c content) MarshalJSON() ([]byte, error) { return approval.Marshal(c.item) }
