package templates

import (
	"fmt"
	"strings"
	"time"

	"countersign/internal/approval"
)

// Charts are laid out in percent, so that they fill any width while their text keeps its size.

// Part is the calls with one decision.
type Part struct {
	Decision approval.Decision
	Calls    int
	URL      string // in a legend: the list of them
}

func (p Part) label() string {
	if p.Decision == approval.UnderStanding {
		return "Under a standing approval"
	}
	return decisionWords[p.Decision].Text
}

// ColumnChart is calls over time.
type ColumnChart struct {
	Unit    string // what a column covers
	Columns []Column
	Totals  []Part
}

// Column is the calls of a day or a week.
type Column struct {
	First time.Time
	Parts []Part
}

// BarRow is a labelled bar.
type BarRow struct {
	Label     string
	Value     string
	Whole     int // the calls that would fill the bar
	Parts     []Part
	Own       int // of Whole, those that their own requester decided
	Standing  int // beside Whole, those that a standing approval let through
	AlwaysYes bool
}

// span is a stretch along one axis.
type span struct {
	Class       string
	From, Width string
}

func share(part, whole float64) string { return fmt.Sprintf("%.2f%%", 100*part/whole) }

// stacked lays parts end to end, from the far end if reversed.
func stacked(parts []Part, whole int, reversed bool) []span {
	spans, done := make([]span, len(parts)), 0
	for i, p := range parts {
		from := done
		if done += p.Calls; reversed {
			from = whole - done
		}
		spans[i] = span{"series-" + string(p.Decision), share(float64(from), float64(whole)), share(float64(p.Calls), float64(whole))}
	}
	return spans
}

func inWords(parts []Part) string {
	words := make([]string, len(parts))
	for i, p := range parts {
		words[i] = Figure(p.Calls) + " " + strings.ToLower(p.label())
	}
	if len(words) == 0 {
		return "no calls"
	}
	return strings.Join(words, ", ")
}

// scale returns a round step for the grid, and the first multiple of it that no column exceeds.
func (c ColumnChart) scale() (step, top int) {
	most := 1
	for _, column := range c.Columns {
		calls := 0
		for _, p := range column.Parts {
			calls += p.Calls
		}
		most = max(most, calls)
	}
	for power := 1; ; power *= 10 {
		for _, step := range []int{power, 2 * power, 5 * power} {
			if 5*step >= most {
				return step, (most + step - 1) / step * step
			}
		}
	}
}

// across returns a place at some part of the i'th column's width.
func (c ColumnChart) across(i int, part float64) string {
	return share(float64(i)+part, float64(len(c.Columns)))
}

// labelled picks at most five columns, which fit a phone.
func (c ColumnChart) labelled(i int) bool {
	every := (len(c.Columns) + 4) / 5
	return i%every == (every-1)/2
}
