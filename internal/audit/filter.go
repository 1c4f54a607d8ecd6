package audit

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/audit/sheet"
)

// Filter chooses calls from the log.
type Filter = approval.LogFilter

// ParseFilter reads from, to, agent, tool, decision, reviewer and team.
func ParseFilter(values url.Values) (Filter, error) {
	given := map[string]string{}
	for _, name := range []string{"from", "to", "agent", "tool", "decision", "reviewer", "team"} {
		text, err := single(values, name)
		if err != nil {
			return Filter{}, err
		}
		given[name] = text
	}
	f := Filter{
		Agent: given["agent"], Tool: given["tool"], Reviewer: approval.PersonID(given["reviewer"]),
		Decision: approval.Decision(strings.ToLower(given["decision"])), Team: approval.TeamName(given["team"]),
	}
	if f.Decision != "" && !slices.Contains(approval.Decisions(), f.Decision) {
		return Filter{}, badField("decision", "%q is not a decision. Use one of: %s.", given["decision"], join(approval.Decisions()))
	}
	var err error
	if f.From, _, err = approval.ParseSpan("from", given["from"]); err != nil {
		return Filter{}, err
	}
	if _, f.To, err = approval.ParseSpan("to", given["to"]); err != nil {
		return Filter{}, err
	}
	if !f.To.IsZero() && f.To.Before(f.From) {
		return Filter{}, badField("to", "The period ends before it begins: from is %s and to is %s.", given["from"], given["to"])
	}
	return f, nil
}

// Describe puts a filter into words.
func Describe(f Filter) string {
	var words []string
	for _, part := range [][2]string{
		{"from", sheet.Time(f.From)}, {"to", sheet.Time(f.To)}, {"agent", f.Agent}, {"tool", f.Tool},
		{"decision", string(f.Decision)}, {"reviewer", f.Reviewer}, {"team", f.Team},
	} {
		if part[1] != "" {
			words = append(words, part[0]+" "+part[1])
		}
	}
	return cmp.Or(strings.Join(words, ", "), "all")
}

func single(values url.Values, name string) (string, error) {
	if len(values[name]) > 1 {
		return "", badField(name, "Give %s only once.", name)
	}
	text := approval.Clean(strings.TrimSpace(values.Get(name)))
	if len(text) > approval.MaxName {
		return "", badField(name, "%s is longer than %d bytes.", name, approval.MaxName)
	}
	return text, nil
}

// spelled returns the filter with the agent, tool and reviewer spelled as the log has them.
func (l *Log) spelled(ctx context.Context, v Versions, f Filter) (_ Filter, err error) {
	f = v.spelled(f)
	f.Reviewer, err = l.db.Person(ctx, f.Reviewer)
	return f, err
}

func badField(field, format string, args ...any) error {
	return approval.Errorf(approval.BadRequest, format, args...).At(field)
}

func join[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}
