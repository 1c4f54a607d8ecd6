package authority

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// LogDamaged is the answer for a log that cannot be read whole.
const LogDamaged = "The log is damaged, so it does not show that every call had its approvals."

// Answer is the result in one sentence.
func (r Result) Answer() string {
	switch failed := int64(len(r.Failures)); {
	case failed == 1:
		return "1 call ran without the approvals that it needed."
	case failed > 1:
		return fmt.Sprintf("%d calls ran without the approvals that they needed.", failed)
	case r.Damaged > 0:
		return LogDamaged
	case r.Approved == 0 && r.Erased+r.Outside > 0:
		return "No held call that ran could be checked."
	case r.Approved == 0:
		return "No held call has run."
	case r.Erased+r.Outside > 0:
		return "Every held call that ran and could be checked had its approvals."
	}
	return "Every held call that ran had its approvals."
}

// Counts returns a sentence for each kind of call that there is any of.
func (r Result) Counts() (lines []string) {
	add := func(n int64, noun, rest string) {
		if n > 0 {
			lines = append(lines, approval.Count(n, noun)+" "+rest)
		}
	}
	add(r.Approved, "held call", "ran with the approvals of enough entitled people.")
	add(r.Allowed, "call", "ran as a rule allowed, and needed no approval.")
	add(r.Erased, "held call", "not checkable: erased.")
	add(r.Outside, "held call", "not checked: outside this pack's filters.")
	add(r.Unmatched, "call", "ran under a standing approval of which only the terms were checked, and not whom or what it was for.")
	add(r.Damaged, "event", fmt.Sprintf("could not be read. The first is %s.", oneLine(fmt.Sprint(r.FirstDamage))))
	return lines
}

// String names the call and says what it lacked, in one line.
func (f Failure) String() string {
	return oneLine(fmt.Sprintf("%s (%s, started %s): %s", f.CallID, f.Tool, minute(f.At), strings.Join(f.Reasons, " ")))
}

// What says who gave whom which authority.
func (g Grant) What() string {
	by := cmp.Or(g.By, "the server")
	if by == approval.CommandLine {
		by = "the command line"
	}
	switch g.Kind {
	case KindRole:
		return fmt.Sprintf("%s was given the role %s by %s", g.To, g.Name, by)
	case KindEnabling:
		return fmt.Sprintf("%s was enabled again by %s", g.To, by)
	case KindLoan:
		return fmt.Sprintf("%s lent %s to %s until %s", by, g.Name, g.To, minute(g.Until))
	case KindStanding:
		return fmt.Sprintf("%s gave a standing approval of %s until %s", by, g.Name, minute(g.Until))
	}
	return fmt.Sprintf("Version %.12s of the rules and roles came into force", g.Name)
}

// SealedLate reports whether only the event itself vouches for its time, as when no server ran or it was backdated.
func (g Grant) SealedLate() bool { return g.SealedAt.Sub(g.At) > proof.LateSeal }

// String is What with its time, its event and its use, in one line.
func (g Grant) String() string {
	var late string
	if g.SealedLate() {
		late = ", sealed only at " + minute(g.SealedAt)
	}
	return oneLine(fmt.Sprintf("%s: %s (event %d%s; %s).", minute(g.At), g.What(), g.EventID, late, approval.Count(g.Calls, "call")))
}

func minute(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") }

// oneLine spells out control characters, so that a name cannot pass for a line of the report.
func oneLine(text string) string {
	var line strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}
