// Package sheet writes tables for spreadsheets, in which text stays text.
package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"countersign/internal/approval"
	"countersign/internal/money"
)

// Excel's limits.
const (
	MaxRows   = 1 << 20 // with the header
	maxCell   = 32767   // UTF-16 units
	maxDigits = 15      // a number keeps no more
)

// Column is a column of a table.
type Column struct {
	Name   string
	Width  int  // in characters
	Number bool // its cells are numbers, where a spreadsheet can hold them exactly
}

// CallColumns returns the columns of the decision log. A new one goes last.
func CallColumns() []Column {
	return []Column{
		{"call_id", 39, false}, {"requested_at", 28, false}, {"agent", 14, false}, {"tool", 18, false}, {"requester", 26, false},
		{"via", 14, false}, {"rule", 14, false}, {"reason", 32, false}, {"original_arguments", 40, false},
		{"final_arguments", 40, false}, {"amount", 12, true}, {"currency", 10, false}, {"decision", 11, false},
		{"reviewers", 26, false}, {"review_reasons", 32, false}, {"review_notes", 32, false}, {"decided_at", 28, false},
		{"outcome", 11, false}, {"finished_at", 28, false}, {"settled_by", 20, false}, {"result", 40, false},
		{"corrected_by", 20, false}, {"finding_reasons", 32, false}, {"finding_notes", 32, false}, {"verdict", 10, false},
		{"team", 12, false}, {"escalated_at", 28, false}, {"reviewed_for", 26, false}, {"standing_approval", 42, false}, {"comments", 48, false},
		{"review_channels", 16, false},
	}
}

// CallRow returns a call's cells.
func CallRow(c approval.Call) []string {
	var reviewers, lenders, channels, reasons, notes []string
	for _, r := range c.Reviews {
		if !slices.Contains(reviewers, r.Reviewer) {
			reviewers = append(reviewers, r.Reviewer)
		}
		if !slices.Contains(lenders, r.For) {
			lenders = append(lenders, r.For)
		}
		if !slices.Contains(channels, string(r.Channel)) {
			channels = append(channels, string(r.Channel))
		}
		reasons, notes = append(reasons, r.Reason), append(notes, r.Note)
	}
	var findingReasons, findingNotes []string
	for _, f := range c.Findings {
		findingReasons, findingNotes = append(findingReasons, f.Reason), append(findingNotes, f.Note)
	}
	return []string{
		c.ID, Time(c.RequestedAt), c.Agent, c.Tool, c.Requester, c.Via, c.Rule, c.Reason, string(c.OriginalArguments),
		string(c.Arguments), money.Of(c).Plain(c.Amount), c.Currency, string(c.Decision), list(reviewers), list(reasons),
		list(notes), Time(c.DecidedAt), string(c.Outcome), Time(c.FinishedAt), c.SettledBy, result(c), c.CorrectedBy,
		list(findingReasons), list(findingNotes), string(c.Verdict),
		c.Team, Time(c.EscalatedAt), list(lenders), c.StandingID(), comments(c), list(channels),
	}
}

var lineBreak = regexp.MustCompile(`\r\n|[\n\r\v\f\x{85}\x{2028}\x{2029}]`)

// comments starts a line for each. Its further lines are indented, so that none passes for someone else's comment.
func comments(c approval.Call) string {
	lines := make([]string, len(c.Comments))
	for i, comment := range c.Comments {
		lines[i] = Time(comment.At) + " " + comment.By + ": " + lineBreak.ReplaceAllString(comment.Text, "\n  ")
	}
	return strings.Join(lines, "\n")
}

// result says so where the log holds only the start of a result.
func result(c approval.Call) string {
	if c.ResultSHA256 == "" || c.ResultSHA256 == approval.Hash(c.Result) {
		return c.Result
	}
	return c.Result + " [cut: the whole result has SHA-256 " + c.ResultSHA256 + "]"
}

func list(items []string) string {
	return strings.Join(slices.DeleteFunc(items, func(s string) bool { return s == "" }), "; ")
}

// Time writes RFC 3339 at a fixed width, so that times sort as text.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000000Z")
}

// fit cuts a text that is too long for a cell, and says so in it.
func fit(text string) string {
	const keep = maxCell - 767 // room for the notice
	if len(text) < maxCell {
		return text
	}
	units, cut := 0, 0
	for i, r := range text {
		if units <= keep {
			cut = i
		}
		units += utf16.RuneLen(r)
	}
	if units < maxCell {
		return text
	}
	return fmt.Sprintf("%s [cut: %d bytes in all; the jsonl export has the whole text]", text[:cut], len(text))
}

var decimal = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)

// exact reports whether the text is a number that a spreadsheet keeps digit for digit.
func exact(text string) bool {
	if !decimal.MatchString(text) {
		return false
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return len(whole)+len(strings.TrimRight(fraction, "0")) <= maxDigits
}
