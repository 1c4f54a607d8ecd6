package view

import (
	"encoding/json"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/tools"
	"countersign/web/templates"
)

// SummaryLength is more than a row has room for.
const SummaryLength = 120

// Summary puts a call's first texts and numbers on one line, for telling rows apart.
// It looks inside objects only if there is nothing else.
func Summary(p *policy.Snapshot, c approval.Call) string {
	s := summary{tool: p.Tools.Settings(c.Tool), skipAmount: c.Amount != ""}
	fields := firstFields(c.Arguments)
	if s.add(nil, fields); s.line == "" {
		s.inside = true
		s.add(nil, fields)
	}
	return s.line
}

type summary struct {
	tool       *tools.Tool
	skipAmount bool // the row has it in a place of its own
	inside     bool
	line       string
}

func (s *summary) add(at approval.Path, fields []approval.Field) {
	for _, f := range fields {
		switch path := append(slices.Clip(at), f.Name); {
		case len(s.line) > SummaryLength:
			return
		case s.inside && f.Value[0] == '{':
			s.add(path, approval.Children(f.Value))
		case !nested(f.Value) && (!s.skipAmount || !slices.Equal(path, s.tool.AmountPath)):
			s.write(s.tool.TitleAt(path), Value(f.Value))
		}
	}
}

func (s *summary) write(label string, v templates.Value) {
	if v.Style == templates.StyleAbsent {
		return
	}
	if s.line != "" {
		s.line += " · "
	}
	s.line += approval.Prefix(label, SummaryLength) + ": " + approval.Prefix(v.Text, SummaryLength)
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
