package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"countersign/internal/approval"
)

const geminiMethod = ":streamGenerateContent"

// geminiFormat signs the first call of every step, and wants that signature back.
// Its calls cannot have arguments that are not a JSON object.
func geminiFormat() format {
	return format{path: geminiMethod, parse: parseGemini, answer: answerGemini, problem: geminiProblem}
}

func geminiProblem(status int, message string) object {
	names := map[int]string{
		http.StatusBadRequest: "INVALID_ARGUMENT", http.StatusUnauthorized: "UNAUTHENTICATED", http.StatusForbidden: "PERMISSION_DENIED",
		http.StatusNotFound: "NOT_FOUND", http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
	}
	return object{"error": object{"code": status, "message": message, "status": cmp.Or(names[status], "UNAVAILABLE")}}
}

type geminiRequest struct {
	SystemInstruction geminiContent
	Contents          []geminiContent
	Tools             []struct {
		FunctionDeclarations []struct {
			Name, Description    string
			ParametersJSONSchema json.RawMessage
		}
	}
	ToolConfig struct {
		FunctionCallingConfig struct {
			Mode                 string
			AllowedFunctionNames []string
		}
	}
	GenerationConfig, SafetySettings json.RawMessage
}

type geminiContent struct {
	Role  string
	Parts []geminiPart
}

type geminiPart struct {
	Text             *string
	Thought          bool
	ThoughtSignature string
	FunctionCall     *struct {
		ID, Name string
		Args     json.RawMessage
	}
	FunctionResponse *struct {
		ID, Name string
		Response struct{ Output, Error string }
	}
}

func parseGemini(path string, body []byte) (Request, error) {
	var in geminiRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil {
		return Request{}, err
	}
	_, model, _ := strings.Cut(strings.TrimSuffix(path, geminiMethod), "/v1beta/models/")
	calling := in.ToolConfig.FunctionCallingConfig
	modes := map[string]string{"AUTO": "auto", "NONE": "none", "ANY": cmp.Or(strings.Join(calling.AllowedFunctionNames, ","), "required")}
	req := Request{Model: model, Choice: cmp.Or(modes[calling.Mode], calling.Mode), setup: model}
	for _, p := range in.SystemInstruction.Parts {
		req.Instructions += *cmp.Or(p.Text, new(""))
	}
	for _, t := range in.Tools {
		for _, f := range t.FunctionDeclarations {
			req.Tools = append(req.Tools, f.Name)
		}
	}
	for _, c := range in.Contents {
		if err := req.addContent(c); err != nil {
			return Request{}, err
		}
	}
	return req, checkCount(req.Tools, 512)
}

func (r *Request) addContent(c geminiContent) error {
	if len(c.Parts) == 0 {
		return errors.New("contents.parts must not be empty")
	}
	if c.Role == "model" {
		return r.addModelParts(c.Parts)
	}
	var calls []Call
	if len(r.Messages) > 0 {
		calls = r.Last().Calls
	}
	if len(calls) > 0 && len(calls) != len(c.Parts) {
		return errors.New("the number of function response parts must equal the number of function call parts")
	}
	for i, p := range c.Parts {
		switch result := p.FunctionResponse; {
		case result == nil:
			r.Messages = append(r.Messages, Message{Role: c.Role, Text: *cmp.Or(p.Text, new(""))})
		case i >= len(calls) || calls[i].Name != result.Name:
			return fmt.Errorf("function response %q answers no call", result.Name)
		default:
			r.Messages = append(r.Messages, Message{Role: "tool", CallID: result.ID, Text: result.Response.Output + result.Response.Error, Failed: result.Response.Error != ""})
		}
	}
	return nil
}

func (r *Request) addModelParts(parts []geminiPart) error {
	step := r.step()
	for _, p := range parts {
		switch {
		case p.FunctionCall != nil && len(step.Calls) == 0 && p.ThoughtSignature == "":
			return errors.New("function call is missing a thought_signature")
		case p.FunctionCall != nil:
			step.Calls = append(step.Calls, Call{ID: p.FunctionCall.ID, Name: p.FunctionCall.Name, Arguments: cmp.Or(string(p.FunctionCall.Args), "{}")})
		case p.Text == nil || *p.Text == "" && p.ThoughtSignature == "":
			return errors.New("a part must have data")
		case !p.Thought:
			step.Text += *p.Text
		}
		if p.ThoughtSignature != "" && p.ThoughtSignature != "skip_thought_signature_validator" {
			var ok bool
			if step.Reasoning, ok = verify(p.ThoughtSignature, r.setup); !ok {
				return errors.New("corrupted thought signature")
			}
		}
	}
	return nil
}

func answerGemini(out *output, req Request, step Step) {
	chunk := func(p object) object {
		return object{"candidates": []object{{"index": 0, "content": object{"role": "model", "parts": []object{p}}}}}
	}
	send := func(chunk object) { fmt.Fprintf(out.w, "data: %s\r\n\r\n", encode(chunk)) }
	if step.Reasoning != "" {
		send(chunk(object{"text": step.Reasoning, "thought": true}))
	}
	out.text(step, func(piece string) { send(chunk(object{"text": piece})) })
	for i, call := range step.Calls {
		// Spliced in, since encoding would take the spaces out of the arguments.
		before, after, _ := strings.Cut(encode(chunk(geminiCall(req, step, i))), `"args":null`)
		if step.CutOff && i == len(step.Calls)-1 {
			fmt.Fprintf(out.w, `data: %s"args":%s`, before, approval.Prefix(call.Arguments, len(call.Arguments)/2))
			return
		}
		fmt.Fprintf(out.w, "data: %s\"args\":%s%s\r\n\r\n", before, strings.ReplaceAll(call.Arguments, "\n", " "), after)
	}
	last := object{"text": ""}
	if step.Reasoning != "" && len(step.Calls) == 0 {
		last["thoughtSignature"] = sign(step.Reasoning, req.setup)
	}
	switch {
	case step.CutOff:
	case step.Error != "":
		send(geminiProblem(http.StatusServiceUnavailable, step.Error))
	default:
		send(object{
			"candidates":    []object{{"content": object{"role": "model", "parts": []object{last}}, "finishReason": stopReason(step, "STOP", "STOP", "MAX_TOKENS", "SAFETY")}},
			"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens - 2, "thoughtsTokenCount": 2},
		})
	}
}

func geminiCall(req Request, step Step, i int) object {
	call := object{"name": step.Calls[i].Name, "args": nil}
	if id := step.Calls[i].ID; id != "" {
		call["id"] = id
	}
	p := object{"functionCall": call}
	if i == 0 {
		p["thoughtSignature"] = sign(step.Reasoning, req.setup)
	}
	return p
}
