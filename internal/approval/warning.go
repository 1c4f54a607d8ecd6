package approval

import (
	"regexp"
	"strings"
)

// A warning says that a call may repeat one that has run. It ends the call's
// reason, so that whoever reads why a call waits reads it too.
const (
	twinWarning = "An identical call may already have run"

	// RestoreWarning is for a call that the database may have forgotten the end of.
	RestoreWarning = "The database was restored from a backup: this call may already have been decided and run."
)

// Twin is an identical call that may have run. The zero Twin is none.
type Twin struct {
	ID      string
	Outcome Outcome
}

// Warning says why the twin is in doubt.
func (t Twin) Warning() string {
	doubt := "its outcome is unknown."
	switch t.Outcome {
	case Accepted:
		doubt = "its tool accepted it and has not finished."
	case Failed:
		doubt = "it was recorded as succeeded, until a person corrected that."
	}
	return twinWarning + " (" + t.ID + "); " + doubt
}

var namedTwin = regexp.MustCompile(`(` + twinWarning + `) \((call_[0-9a-f]{32})\)`)

// CutTwinIDs returns a text without the ids in its warnings, and the first of those.
func CutTwinIDs(text string) (rest, id string) {
	if match := namedTwin.FindStringSubmatch(text); match != nil {
		return namedTwin.ReplaceAllString(text, "$1"), match[2]
	}
	return text, ""
}

// WithWarning returns the reason with the warning at its end, unless it has it.
func WithWarning(reason, warning string) string {
	if strings.Contains(reason, warning) {
		return reason
	}
	return strings.TrimSpace(reason + " " + warning)
}

// SplitWarnings returns what a reason says before its warnings, and the warnings.
func SplitWarnings(reason string) (plain, warnings string) {
	at := len(reason)
	for _, start := range []string{twinWarning, RestoreWarning} {
		if i := strings.Index(reason, start); i >= 0 {
			at = min(at, i)
		}
	}
	return strings.TrimSpace(reason[:at]), reason[at:]
}
