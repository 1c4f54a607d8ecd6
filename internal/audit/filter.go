package audit

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/sheet"
)

// Filter chooses calls from the log.
type Filter = approval.LogFilter

// ParseFilter reads from, to, agent, tool, decision and reviewer.
func ParseFilter(values url.Values) (Filter, error) {
	given := map[string]string{}
	for _, name := range []string{"from", "to", "agent", "tool", "decision", "reviewer"} {
		text, err := single(values, name)
		if err != nil {
			return Filter{}, err
		}
		given[name] = text
	}
	f := Filter{
		Agent: given["agent"], Tool: given["tool"], Reviewer: approval.PersonID(given["reviewer"]),
		Decision: approval.Decision(strings.ToLower(given["decision"])),
	}
	if f.Decision != "" && !slices.Contains(approval.Decisions(), f.Decision) {
		return Filter{}, bad("decision", "%q is not a decision. Use one of: %s.", given["decision"], join(approval.Decisions()))
	}
	var err error
	if f.From, _, err = parseSpan("from", given["from"]); err != nil {
		return Filter{}, err
	}
	if _, f.To, err = parseSpan("to", given["to"]); err != nil {
		return Filter{}, err
	}
	if !f.To.IsZero() && f.To.Before(f.From) {
		return Filter{}, bad("to", "The period ends before it begins: from is %s and to is %s.", given["from"], given["to"])
	}
	return f, nil
}

// Describe puts a filter into words.
func Describe(f Filter) string {
	var words []string
	for _, part := range [][2]string{
		{"from", sheet.Time(f.From)}, {"to", sheet.Time(f.To)}, {"agent", f.Agent}, {"tool", f.Tool},
		{"decision", string(f.Decision)}, {"reviewer", f.Reviewer},
	} {
		if part[1] != "" {
			words = append(words, part[0]+" "+part[1])
		}
	}
	return cmp.Or(strings.Join(words, ", "), "all")
}

func single(values url.Values, name string) (string, error) {
	if len(values[name]) > 1 {
		return "", bad(name, "Give %s only once.", name)
	}
	text := approval.Clean(strings.TrimSpace(values.Get(name)))
	if len(text) > approval.MaxName {
		return "", bad(name, "%s is longer than %d bytes.", name, approval.MaxName)
	}
	return text, nil
}

var (
	yearLast = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}[-/.](\d{2}|\d{4})$`)
	// An unescaped + in a query arrives as a space.
	lostPlus = regexp.MustCompile(`(:\d\d(?:\.\d+)?) (\d\d:\d\d)$`)
)

// parseSpan returns the first and last instant of a date in UTC, or a time twice.
func parseSpan(field, text string) (first, last time.Time, err error) {
	if text == "" {
		return first, last, nil
	}
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"} {
		if day, err := time.Parse(layout, text); err == nil && plausible(day) {
			return day, day.AddDate(0, 0, 1).Add(-time.Microsecond), nil
		}
	}
	instant := strings.Replace(lostPlus.ReplaceAllString(strings.ToUpper(text), "$1+$2"), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, instant); err == nil && plausible(t) {
			// The log's times are whole microseconds.
			return t.UTC().Add(time.Microsecond - 1).Truncate(time.Microsecond), t.UTC().Truncate(time.Microsecond), nil
		}
		if t, err := time.Parse(layout, instant+"Z"); err == nil && plausible(t) {
			return first, last, bad(field, "%s %q has no time zone. End it with Z for UTC, or with an offset such as +01:00.", field, text)
		}
	}
	if yearLast.MatchString(text) {
		return first, last, bad(field, "%s %q is ambiguous: countries order day and month differently. Write the year first, as 2026-03-31.", field, text)
	}
	return first, last, bad(field, "%s %q is not a date such as 2026-03-31, or a time such as 2026-03-31T09:30:00Z.", field, text)
}

// plausible keeps out the zero time, which means no limit, and years that JSON cannot carry.
func plausible(t time.Time) bool { return t.UTC().Year() > 1 && t.UTC().Year() <= 9999 }

// spelled returns the filter with the agent, tool and reviewer spelled as the log has them.
func (l *Log) spelled(ctx context.Context, v Versions, f Filter) (_ Filter, err error) {
	f = v.spelled(f)
	f.Reviewer, err = l.db.Person(ctx, f.Reviewer)
	return f, err
}

func bad(field, format string, args ...any) error {
	return approval.Errorf(approval.BadRequest, format, args...).At(field)
}

func join[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}
