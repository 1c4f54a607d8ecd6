package gemini

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// foreignSignature is Google's placeholder for a call that Gemini did not sign.
const foreignSignature = "skip_thought_signature_validator"

type content struct {
	Role  string `json:"role,omitempty"`
	Parts []any  `json:"parts"` // a part, or a wire.Object from a stored step
}

type part struct {
	Text             string    `json:"text,omitempty"`
	Thought          bool      `json:"thought,omitempty"`
	FunctionCall     *function `json:"functionCall,omitempty"`
	FunctionResponse *function `json:"functionResponse,omitempty"`
	ThoughtSignature string    `json:"thoughtSignature,omitempty"`
}

// function is a call or its result.
type function struct {
	ID           string            `json:"id,omitempty"`
	Name         string            `json:"name"`
	Args         json.RawMessage   `json:"args,omitempty"`
	Response     map[string]string `json:"response,omitempty"`
	WillContinue bool              `json:"willContinue,omitempty"`
}

type tool struct {
	FunctionDeclarations []declaration `json:"functionDeclarations"`
}

type declaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parametersJsonSchema,omitempty"`
}

type toolConfig struct {
	Calling calling `json:"functionCallingConfig"`
}

type calling struct {
	Mode    string   `json:"mode"`
	Allowed []string `json:"allowedFunctionNames,omitempty"`
}

func encode(req llm.Request) ([]byte, error) {
	contents, err := history(req.Messages)
	if err != nil {
		return nil, err
	}
	body := wire.Body{"contents": contents}
	if !wire.Blank(req.Instructions) {
		body["systemInstruction"] = content{Parts: []any{part{Text: req.Instructions}}}
	}
	declare(body, req)
	if err := applyOptions(body, req.Options); err != nil {
		return nil, err
	}
	return approval.Marshal(body)
}

// applyOptions puts whatever is not a field of the request itself under
// generationConfig, so that `temperature` means the same as at other providers.
func applyOptions(body wire.Body, options map[string]json.RawMessage) error {
	top, generation := wire.Object{}, wire.Object{}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := options[name]
		switch strings.ToLower(strings.ReplaceAll(name, "_", "")) { // the API takes both spellings
		case "generationconfig":
			if approval.Present(value) && json.Unmarshal(value, &generation) != nil {
				return llm.Fail(llm.BadRequest, "options: generationConfig is not an object")
			}
		case "safetysettings", "cachedcontent", "servicetier", "store", "labels":
			top[name] = value
		default:
			generation[name] = value
		}
	}
	if len(generation) > 0 {
		config := wire.Body{}
		if err := config.Apply(generation); err != nil {
			return err
		}
		body["generationConfig"] = config
	}
	return body.Apply(top)
}

func declare(body wire.Body, req llm.Request) {
	if len(req.Tools) == 0 {
		return
	}
	declarations := make([]declaration, len(req.Tools))
	for i, t := range req.Tools {
		declarations[i] = declaration(t)
	}
	body["tools"] = []tool{{declarations}}
	switch req.Choice.Mode {
	case approval.ChoiceAuto:
		body["toolConfig"] = toolConfig{calling{Mode: "AUTO"}}
	case approval.ChoiceNone:
		body["toolConfig"] = toolConfig{calling{Mode: "NONE"}}
	case approval.ChoiceRequired:
		body["toolConfig"] = toolConfig{calling{Mode: "ANY"}}
	case approval.ChoiceTool:
		body["toolConfig"] = toolConfig{calling{Mode: "ANY", Allowed: []string{req.Choice.Tool}}}
	}
}

func history(messages []llm.Message) ([]content, error) {
	var contents []content
	for _, m := range wire.History(messages, wire.AnyIDs) {
		if !m.Assistant {
			contents = append(contents, content{"user", []any{part{Text: m.Text}}})
			continue
		}
		parts, err := replay(m)
		if err != nil {
			return nil, err
		}
		if n := len(contents); n > 0 && contents[n-1].Role == "model" { // a call may only follow a user's content
			parts, contents = slices.Concat(contents[n-1].Parts, parts), contents[:n-1]
		}
		contents = append(contents, content{"model", parts})
		if len(m.Calls) > 0 {
			contents = append(contents, results(m))
		}
	}
	return contents, nil
}

func results(m llm.Message) content {
	results := content{Role: "user"}
	for _, c := range m.Calls {
		key := "output"
		if c.Result.Failed {
			key = "error"
		}
		result := &function{Name: c.Name, Response: map[string]string{key: c.Result.Text}}
		if len(m.Native) > 0 {
			result.ID = c.ProviderID
		}
		results.Parts = append(results.Parts, part{FunctionResponse: result})
	}
	return results
}

func replay(m llm.Message) ([]any, error) {
	if len(m.Native) == 0 {
		return neutral(m), nil
	}
	stored, err := wire.Stored(m)
	if err != nil {
		return nil, err
	}
	parts := make([]any, len(stored))
	for i, p := range stored {
		parts[i] = p
	}
	isCall := func(p wire.Object) bool { return approval.Present(p["functionCall"]) }
	return parts, wire.EachCall(stored, m.Calls, isCall, func(p wire.Object, c llm.Call) (err error) {
		p["functionCall"], err = approval.Marshal(function{ID: c.ProviderID, Name: c.Name, Args: json.RawMessage(c.Arguments)})
		return err
	})
}

func neutral(m llm.Message) []any {
	var parts []any
	if m.Text != "" {
		parts = append(parts, part{Text: m.Text})
	}
	signature := foreignSignature
	for _, c := range m.Calls {
		parts = append(parts, part{FunctionCall: &function{Name: c.Name, Args: json.RawMessage(c.Arguments)}, ThoughtSignature: signature})
		signature = "" // only the first of parallel calls has one
	}
	return parts
}
