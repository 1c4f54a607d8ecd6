package config

import (
	"net/mail"
	"slices"
	"time"

	"countersign/internal/approval"
)

const (
	defaultCheckpointPeriod = day
	leastCheckpointPeriod   = time.Second // servers look no more often for what is due
)

// Checkpoints says who is emailed the log's checkpoint, and how often they and the webhooks get it.
type Checkpoints struct {
	To    []string // bare addresses in lower case, sorted, each once
	Every time.Duration
}

// IsDefault reports whether checkpoints leave as they would without the key.
func (c Checkpoints) IsDefault() bool { return len(c.To) == 0 && c.Period() == defaultCheckpointPeriod }

// Period returns the time between two checkpoints.
func (c Checkpoints) Period() time.Duration {
	if c.Every == 0 {
		return defaultCheckpointPeriod
	}
	return c.Every
}

func readCheckpoints(v value, hasEmail bool) Checkpoints {
	o := v.object()
	defer o.close()
	to, every := o.get("to").filled("to email nobody"), o.get("every")
	c := Checkpoints{To: list(to, value.recipient), Every: every.duration(0)}
	slices.Sort(c.To)
	c.To = slices.Compact(c.To)
	if len(c.To) > 0 && !hasEmail {
		to.fail("needs notify.email, the mail server that sends the checkpoints; add it, or remove to")
	}
	if 0 < c.Every && c.Every < leastCheckpointPeriod {
		every.fail("must be 1s or longer")
	}
	return c
}

// recipient returns an address in the one spelling that all its others share.
func (v value) recipient() string {
	text := v.text()
	parsed, err := mail.ParseAddress(text)
	if err == nil {
		_, err = mail.ParseAddress(parsed.Address) // which has lost any quotes
	}
	if err != nil {
		v.fail("must be one address such as auditor@example.com, not %q; write several as [a@example.com, b@example.com]", text)
		return text
	}
	return approval.ASCIIEmail(approval.PersonID(parsed.Address))
}

func (c *Config) checkpointWarnings() Problems {
	if n := c.Notify; n.Checkpoints.Every != 0 && len(n.Checkpoints.To) == 0 && !n.Wants(LogCheckpoint) {
		return Problems{c.Problem("notify.checkpoints", "sends nothing; name recipients in to, or list log.checkpoint in a webhook's events")}
	}
	return nil
}
