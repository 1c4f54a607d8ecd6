package config

import (
	"fmt"
	"time"
)

// Retention says how long what has ended is kept.
type Retention struct {
	Content time.Duration // of calls and conversations; 0 for ever
}

func readRetention(v value) Retention {
	o := v.filled("to keep everything").object()
	defer o.close()
	return Retention{Content: o.get("content").filled("to keep everything").duration(0)}
}

// RetentionWarnings names where retention.content is likely not to do what was meant.
func (c *Config) RetentionWarnings() (warnings Problems) {
	content := c.Retention.Content
	if content == 0 {
		return nil
	}
	if content < day {
		warnings = append(warnings, c.Problem("retention.content", "is under a day, and erasure cannot be undone; m means minutes, so write months in days, as 400d"))
	}
	for _, rule := range c.Rules {
		if rule.Total != nil && rule.Total.Within > content {
			warnings = append(warnings, c.Problem("retention.content",
				"is shorter than the total of the rule %q, so the calls that it counts are kept for %s", rule.Name, spellDays(rule.Total.Within)))
		}
	}
	return warnings
}

func spellDays(d time.Duration) string {
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return SpellDuration(d)
}
