package tools

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/tools/mcp"
)

// The most that clients' JSON readers are sure to take.
const maxOutputDepth, maxOutputNumber = 100, 400

// cleanJSON returns valid JSON as the gateway sends it: compact, with its order and digits, and with the secrets
// hidden however they are escaped. It returns nil if a client would fail on a number or on the nesting.
func (s secretSpellings) cleanJSON(text json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	for depth := 0; len(text) > 0; {
		token := text[:tokenLength(text)]
		text = text[len(token):]
		switch c := token[0]; {
		case c == '"':
			json.HTMLEscape(&out, s.cleanString(token))
			continue
		case c == '-' || c >= '0' && c <= '9':
			number := string(token)
			if !isReadable(number) {
				return nil
			}
			if s.hide(number) != number {
				token = approval.Quote(approval.Hidden)
			}
		case c == '{' || c == '[':
			if depth++; depth > maxOutputDepth {
				return nil
			}
		case c == '}' || c == ']':
			depth--
		case c <= ' ':
			continue
		}
		out.Write(token)
	}
	return out.Bytes()
}

// isReadable also bounds the exponent, since checking a number against a schema works it out in full.
func isReadable(number string) bool {
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	_, err := strconv.ParseFloat(number, 64)
	return err == nil && len(number) <= maxOutputNumber && len(strings.TrimLeft(exponent, "+-0")) <= 3
}

// tokenLength is that of the string or number with which the text starts, and otherwise 1.
func tokenLength(text []byte) int {
	if c := text[0]; c == '"' || c == '-' || c >= '0' && c <= '9' {
		return approval.ValueEnd(text, 0)
	}
	return 1
}

// cleanString also mends invalid UTF-8 and half surrogate pairs. Base64 that holds a secret is hidden whole.
func (s secretSpellings) cleanString(literal []byte) []byte {
	text := approval.Unquote(literal)
	shown := s.hide(text)
	if len(s) > 0 {
		decoded, ok := decodeBase64(text)
		if ok && slices.ContainsFunc(s, func(secret string) bool { return bytes.Contains(decoded, []byte(secret)) }) {
			shown = approval.Hidden
		}
	}
	if shown == string(literal[1:len(literal)-1]) {
		return literal
	}
	return approval.Quote(shown)
}

// hideStructured finds secrets that only decoding reveals, before structured content becomes the result's text.
// An output cleans it again: for a call that did not succeed, it hides more.
func (s secrets) hideStructured(reply mcp.Result) mcp.Result {
	if len(s) > 0 && !reply.Abridged {
		if clean := s.spellings().cleanJSON(reply.Structured); bytes.Contains(clean, []byte(approval.Hidden)) {
			reply.Structured = clean
		}
	}
	return reply
}
