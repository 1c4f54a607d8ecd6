package compatible

import (
	"encoding/json"

	"countersign/internal/approval"
)

// content is a string, except from servers such as Mistral's, which send a
// list of thinking and text parts.
type content struct{ text, thinking string }

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Thinking []part `json:"thinking,omitempty"`
}

func (c content) MarshalJSON() ([]byte, error) {
	switch {
	case c == content{}:
		return []byte("null"), nil
	case c.thinking == "":
		return approval.Marshal(c.text)
	}
	parts := []part{{Type: "thinking", Thinking: []part{{Type: "text", Text: c.thinking}}}}
	if c.text != "" {
		parts = append(parts, part{Type: "text", Text: c.text})
	}
	return approval.Marshal(parts)
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Type     string          `json:"type"`
		Text     json.RawMessage `json:"text"`
		Thinking json.RawMessage `json:"thinking"` // content in its turn
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, p := range parts {
		switch p.Type {
		case "text", "output_text":
			c.text += textOf(p.Text)
		case "thinking":
			c.thinking += textOf(p.Thinking)
		}
	}
	return nil
}

// textOf reads a string or a list of text parts. Any other value has no text.
func textOf(value json.RawMessage) (text string) {
	var parts []part
	if json.Unmarshal(value, &text) == nil || json.Unmarshal(value, &parts) != nil {
		return text
	}
	for _, p := range parts {
		text += p.Text
	}
	return text
}
