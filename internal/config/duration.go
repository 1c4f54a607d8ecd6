package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 100 * 365 * day // far from overflow when added to a time
)

var durationForm = regexp.MustCompile(`^(?:([0-9.]*[0-9]) *d *)?((?:[0-9.]+ *[a-zµ]+ *)*)$`)

// ParseDuration reads a duration such as 500ms, 30s, 60m, 24h, 7d or 1d12h.
// It is never negative, and at most a hundred years.
func ParseDuration(text string) (time.Duration, error) {
	clean := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if clean == "0" {
		return 0, nil
	}
	if parts := durationForm.FindStringSubmatch(clean); parts != nil && clean != "" {
		days, errDays := time.ParseDuration("0" + parts[1] + "h")
		rest, errRest := time.ParseDuration("0s" + strings.ReplaceAll(parts[2], " ", ""))
		if errDays == nil && errRest == nil && days <= maxDuration/24 && rest <= maxDuration-24*days {
			return 24*days + rest, nil
		}
	}
	return 0, fmt.Errorf("%q is not a duration such as 500ms, 30s, 60m, 24h or 7d", text)
}

// SpellDuration writes a duration in the largest unit, up to hours, that divides it.
func SpellDuration(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d == Never:
		return "never"
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
