package audit

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/web/templates"
)

const (
	mostDailyBars = 62 // a longer period has a bar for each week
	enoughReviews = 10 // to say that a rule only ever gets a yes; confirmations are none
)

func (h Pages) overviewPage(c *app.Context) error {
	var o audit.Overview
	f, err := readFilterForm(c, func(q audit.Query) (err error) {
		o, err = h.Audit.Overview(c.Ctx(), c.Actor, q.Filter)
		return err
	}, "from", "to")
	if err != nil {
		return err
	}
	found, err := h.Authority.Advance(c.Ctx(), c.Actor, audit.Glance)
	if err != nil {
		return err
	}
	v := templates.OverviewView{Problem: f.problem(), Authority: authorityAlarm(found)}
	if f.refusal == nil {
		f.values = periodOf(o.First, o.Last)
		v.Stats, v.Calls, v.Waits, v.Rules = statsOf(o), callsChart(o), waitRows(o), ruleRows(o)
		v.Unfinished = unfinishedOf(o)
		v.Empty = o.Total.Of(audit.Counted()...) == 0
	}
	v.Period = f.period()
	today := h.Audit.Today()
	for _, days := range []int{7, 30, 90, 365} {
		first := today.AddDate(0, 0, 1-days)
		v.Presets = append(v.Presets, templates.Tab{
			Label: approval.Count(days, "day"), URL: withQuery(c.Path(), periodOf(first, today)), Current: o.First.Equal(first) && o.Last.Equal(today),
		})
	}
	return h.render(c, f.status(), "Overview", templates.AuditOverview(v))
}

func periodOf(first, last time.Time) url.Values {
	return url.Values{"from": {first.Format(time.DateOnly)}, "to": {last.Format(time.DateOnly)}}
}

// percent never rounds a part to none or to all.
func percent(part, whole int) string {
	if whole == 0 {
		return "–"
	}
	n := (200*part + whole) / (2 * whole)
	if part > 0 && part < whole {
		n = min(max(n, 1), 99)
	}
	return fmt.Sprintf("%d%%", n)
}

func statsOf(o audit.Overview) []templates.Stat {
	t, figure := o.Total, templates.Figure
	all, reviewed := t.Of(audit.Counted()...), o.Reviewed()
	held := all - t.Of(approval.Allowed, approval.Blocked, approval.Invalid, approval.UnderStanding)
	median, seen := "–", 0
	for i, w := range o.Waits {
		if seen += w.Calls; reviewed > 0 && 2*seen >= reviewed {
			median = waitLabel(o.Waits, i)
			break
		}
	}
	stats := []templates.Stat{
		{Label: "Calls", Value: figure(all), Hint: figure(t[approval.Blocked]) + " blocked"},
		{Label: "Held for a person", Value: figure(held), Hint: fmt.Sprintf("%s of calls; %s pending", percent(held, all), figure(t[approval.Pending]))},
		{Label: "Approved unchanged", Value: percent(t[approval.Approved]-o.Own[approval.Approved], reviewed), Hint: "of " + figure(reviewed) + " that a reviewer decided"},
		{Label: "Median time to decide", Value: median, Hint: figure(t[approval.Expired]) + " expired undecided"},
	}
	if n := t[approval.UnderStanding]; n > 0 {
		stats = append(stats, templates.Stat{Label: "Under a standing approval", Value: figure(n), Hint: percent(n, all) + " of calls"})
	}
	return stats
}

// unfinishedOf links to the calls whose end is not known yet. The figures count decisions, and would hide them.
func unfinishedOf(o audit.Overview) (links []templates.Tab) {
	add := func(calls int, what string, list audit.Exception) {
		if calls > 0 {
			links = append(links, templates.Tab{Label: approval.Count(calls, "call") + what, URL: exceptionsPath + "?list=" + string(list)})
		}
	}
	add(o.Unsettled.Accepted, " accepted and not finished", audit.Unfinished)
	add(o.Unsettled.Unknown, " with an unknown outcome", audit.OutcomeUnknown)
	return links
}

func waitLabel(waits []audit.Wait, i int) string {
	short := func(d time.Duration) string {
		switch {
		case d < time.Minute:
			return fmt.Sprintf("%.0f s", d.Seconds())
		case d < time.Hour:
			return fmt.Sprintf("%.0f min", d.Minutes())
		}
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	switch {
	case i == 0:
		return "Under " + short(waits[i].Under)
	case waits[i].Under == 0:
		return "Over " + short(waits[i-1].Under)
	}
	from, to := short(waits[i-1].Under), short(waits[i].Under)
	if _, unit, _ := strings.Cut(to, " "); strings.HasSuffix(from, unit) {
		return strings.TrimSuffix(from, " "+unit) + "–" + to
	}
	return strings.ReplaceAll(from, " ", "\u00a0") + " – " + strings.ReplaceAll(to, " ", "\u00a0")
}

func waitRows(o audit.Overview) []templates.BarRow {
	most := slices.MaxFunc(o.Waits, func(a, b audit.Wait) int { return cmp.Compare(a.Calls, b.Calls) }).Calls
	if most == 0 {
		return nil
	}
	rows := make([]templates.BarRow, len(o.Waits))
	for i, w := range o.Waits {
		rows[i] = templates.BarRow{Label: waitLabel(o.Waits, i), Value: templates.Figure(w.Calls), Whole: most, Parts: []templates.Part{{Calls: w.Calls}}}
	}
	return rows
}

func partsOf(counts audit.Counts, decisions ...approval.Decision) (parts []templates.Part) {
	for _, d := range decisions {
		if counts[d] > 0 {
			parts = append(parts, templates.Part{Decision: d, Calls: counts[d]})
		}
	}
	return parts
}

// ruleRows puts the busiest rule first.
func ruleRows(o audit.Overview) (rows []templates.BarRow) {
	for _, rule := range slices.Sorted(maps.Keys(o.Rules)) {
		counts, own := o.Rules[rule].Total, o.Rules[rule].Own.Decided()
		if decided := counts.Decided(); decided+counts[approval.UnderStanding] > 0 {
			rows = append(rows, templates.BarRow{
				Label: cmp.Or(rule, "No rule matched"), Value: percent(counts[approval.Approved], decided), Whole: decided, Own: own,
				Parts:     partsOf(counts, approval.Approved, approval.Edited, approval.Rejected),
				Standing:  counts[approval.UnderStanding],
				AlwaysYes: decided-own >= enoughReviews && counts[approval.Approved] == decided,
			})
		}
	}
	slices.SortStableFunc(rows, func(a, b templates.BarRow) int { return cmp.Compare(b.Whole, a.Whole) })
	return rows
}

func callsChart(o audit.Overview) templates.ColumnChart {
	chart, step := templates.ColumnChart{Unit: "day"}, 1
	if len(o.Days) > mostDailyBars {
		chart.Unit, step = "week", 7
	}
	first := o.First
	for days := range slices.Chunk(o.Days, step) {
		counts := audit.Counts{}
		for _, day := range days {
			for decision, n := range day {
				counts[decision] += n
			}
		}
		chart.Columns = append(chart.Columns, templates.Column{First: first, Parts: partsOf(counts, audit.Counted()...)})
		first = first.AddDate(0, 0, step)
	}
	for _, part := range partsOf(o.Total, audit.Counted()...) {
		part.URL = listOf(o, part.Decision)
		chart.Totals = append(chart.Totals, part)
	}
	return chart
}

// listOf returns the address of the very calls that the overview counts under a decision.
func listOf(o audit.Overview, d approval.Decision) string {
	period := periodOf(o.First, o.Last)
	switch {
	case d == approval.UnderStanding:
		return withQuery(exceptionsPath, period, "list", string(audit.ByStanding))
	case d == approval.Approved && o.Total[approval.UnderStanding] > 0:
		period.Set("standing", "no")
	}
	return withQuery("/audit", period, "decision", string(d))
}
