package view

import (
	"time"

	"countersign/internal/approval"
)

// Span returns, say, "90 minutes" or "7 days".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d > day && d%day == 0:
		return approval.Count(int(d/day), "day")
	case d%time.Hour == 0:
		return approval.Count(int(d/time.Hour), "hour")
	case d%time.Minute == 0:
		return approval.Count(int(d/time.Minute), "minute")
	case d%time.Second == 0:
		return approval.Count(int(d/time.Second), "second")
	}
	return d.String()
}
