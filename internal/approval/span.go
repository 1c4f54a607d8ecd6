package approval

import (
	"regexp"
	"strings"
	"time"
)

var (
	yearLast = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}[-/.](\d{2}|\d{4})$`)
	// An unescaped + in a query arrives as a space.
	lostPlus = regexp.MustCompile(`(:\d\d(?:\.\d+)?) (\d\d:\d\d)$`)
)

// ParseSpan returns the first and last instant of a date in UTC, or a time twice.
func ParseSpan(field, text string) (first, last time.Time, err error) {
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
			return first, last, Errorf(BadRequest, "%s %q has no time zone. End it with Z for UTC, or with an offset such as +01:00.", field, text).At(field)
		}
	}
	if yearLast.MatchString(text) {
		return first, last, Errorf(BadRequest, "%s %q is ambiguous: countries order day and month differently. Write the year first, as 2026-03-31.", field, text).At(field)
	}
	return first, last, Errorf(BadRequest, "%s %q is not a date such as 2026-03-31, or a time such as 2026-03-31T09:30:00Z.", field, text).At(field)
}

// plausible keeps out the zero time, which means no limit, and years that JSON cannot carry.
func plausible(t time.Time) bool { return t.UTC().Year() > 1 && t.UTC().Year() <= 9999 }
