package llmtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var toolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// check applies the rules that all formats share.
func check(req Request) error {
	switch {
	case req.Model == "":
		return errors.New("model is required")
	case len(req.Messages) == 0 || req.Messages[0].Role != "user":
		return errors.New("the first message must be the user's")
	case req.Last().Role == "assistant":
		return errors.New("the last message must be the user's or a result")
	}
	return errors.Join(checkTools(req), checkMessages(req.Messages))
}

func checkTools(req Request) error {
	for i, name := range req.Tools {
		if !toolName.MatchString(name) || slices.Contains(req.Tools[:i], name) {
			return fmt.Errorf("tool name %q is invalid or repeated", name)
		}
	}
	if req.Choice != "" && len(req.Tools) == 0 {
		return errors.New("a choice among tools needs tools")
	}
	if !slices.Contains([]string{"", "auto", "none", "required"}, req.Choice) && !slices.Contains(req.Tools, req.Choice) {
		return fmt.Errorf("the chosen tool %q is not declared", req.Choice)
	}
	return nil
}

func checkMessages(messages []Message) error {
	var unanswered []Call
	for i, m := range messages {
		switch {
		case blank(m.Text) && len(m.Calls) == 0:
			return fmt.Errorf("message %d: text must not be empty", i)
		case m.Role == "tool" && (len(unanswered) == 0 || unanswered[0].ID != m.CallID):
			return fmt.Errorf("message %d: result %q does not answer the next call", i, m.CallID)
		case m.Role == "tool":
			unanswered = unanswered[1:]
		case len(unanswered) > 0:
			return fmt.Errorf("message %d: call %q has no result", i, unanswered[0].ID)
		default:
			unanswered = m.Calls
		}
		for _, c := range m.Calls {
			if !toolName.MatchString(c.Name) || !isObject(c.Arguments) {
				return fmt.Errorf("message %d: call %q needs a valid name, and an object for arguments", i, c.Name)
			}
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("call %q has no result", unanswered[0].ID)
	}
	return nil
}

// checkCount is OpenAI's limit for Chat Completions, or Gemini's.
func checkCount(tools []string, limit int) error {
	if len(tools) > limit {
		return fmt.Errorf("invalid 'tools': array too long; the maximum length is %d", limit)
	}
	return nil
}

// checkAlternation is what Mistral and many chat templates ask: calls and their
// results aside, the user and the assistant take turns.
func checkAlternation(messages []Message) error {
	expected, other := "user", "assistant"
	for i, m := range messages {
		switch {
		case m.Role == "tool" || len(m.Calls) > 0:
		case m.Role != expected:
			return fmt.Errorf("message %d: unexpected role '%s' after role '%s'; roles must alternate", i, m.Role, messages[max(i-1, 0)].Role)
		default:
			expected, other = other, expected
		}
	}
	return nil
}

// checkIDs wants each call in the messages to have an id of its own.
func checkIDs(valid *regexp.Regexp, messages ...Message) error {
	seen := map[string]bool{}
	for _, m := range messages {
		for _, c := range m.Calls {
			if !valid.MatchString(c.ID) || seen[c.ID] {
				return fmt.Errorf("call id %q is invalid or repeated", c.ID)
			}
			seen[c.ID] = true
		}
	}
	return nil
}

// turnStart returns the index of the first message after the user's last.
func turnStart(messages []Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == "user" {
			return i + 1
		}
	}
	return 0
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

// content is text that comes as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	for _, p := range parts {
		*c += content(p.Text)
	}
	return err
}

func mustStream(streamed bool) error {
	if !streamed {
		return errors.New("this server only streams")
	}
	return nil
}

// step returns the assistant's message that is being read, starting one if need be.
func (r *Request) step() *Message {
	if len(r.Messages) == 0 || r.Last().Role != "assistant" {
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	}
	return &r.Messages[len(r.Messages)-1]
}
