package view

import (
	"encoding/json"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// SummaryLength is more than a row has room for.
const SummaryLength = 120

// Summary puts a call's first texts and numbers on one line, for telling rows apart.
func Summary(p *policy.Snapshot, c approval.Call) string {
	var line strings.Builder
	for _, f := range firstFields(c.Arguments) {
		if line.Len() > SummaryLength || nested(f.Value) || isAmount(p, c, f.Name) {
			continue
		}
		if v := Value(f.Value); v.Style != templates.StyleAbsent {
			if line.Len() > 0 {
				line.WriteString(" · ")
			}
			line.WriteString(approval.Prefix(ArgumentLabel(p, c, f.Name), SummaryLength) + ": " + approval.Prefix(v.Text, SummaryLength))
		}
	}
	return line.String()
}

// firstFields returns the fields that begin within a brief. Of the one that is cut it keeps only a text.
func firstFields(args approval.Arguments) (fields []approval.Field) {
	if len(args) < approval.BriefLength {
		return args.Fields()
	}
	text := approval.Prefix(string(args), approval.BriefLength)
	members := json.NewDecoder(strings.NewReader(text))
	if open, err := members.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	for {
		token, err := members.Token()
		name, isName := token.(string)
		if err != nil || !isName {
			return fields
		}
		f, rest := approval.Field{Name: name}, text[members.InputOffset():]
		if members.Decode(&f.Value) != nil {
			if f.Value = closedText(rest); f.Value != nil {
				fields = append(fields, f)
			}
			return fields
		}
		if members.InputOffset() < int64(len(text)) { // or it may be half a number
			fields = append(fields, f)
		}
	}
}

// closedText ends a member's JSON string that was cut, perhaps within an escape. For other values it returns nil.
func closedText(rest string) json.RawMessage {
	rest = strings.TrimLeft(rest, ": \t\r\n")
	for end := len(rest); strings.HasPrefix(rest, `"`) && end > 0 && end > len(rest)-len(`\u0000`); end-- {
		if closed := []byte(rest[:end] + `"`); json.Valid(closed) {
			return closed
		}
	}
	return nil
}
