package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/policy"
	"countersign/web/templates"
)

const (
	exceptionsPath = "/audit/exceptions"
	refusedList    = "refused" // of events, where the others list calls
)

type exceptionList struct {
	kind         audit.Exception
	label, about string
	detail       describer
}

func exceptionLists(found audit.Found) []exceptionList {
	result := func(_ *policy.Snapshot, c approval.Call) string { return approval.Prefix(c.Result, view.SummaryLength) }
	return []exceptionList{
		{audit.OutcomeUnknown, "Unknown outcome", "The tool may or may not have acted. Each of these waits for a reviewer to find out and settle it.", view.Summary},
		{audit.Unfinished, "Accepted", "The tool took each of these and has not finished it.", view.Summary},
		{audit.Corrected, "Corrected", "A person turned the outcome from succeeded to failed, or the reverse. Each call’s record has both, and their reason.", func(_ *policy.Snapshot, c approval.Call) string {
			return "Corrected by " + c.CorrectedBy
		}},
		{audit.FailedAfterApproval, "Failed after approval", "A person said yes, and the call then failed or did not run.", result},
		{audit.EditedUp, "Edited upward", "An edit raised the amount above what the agent asked for, or changed its currency, whatever then became of the call.", func(_ *policy.Snapshot, c approval.Call) string {
			return askedFor(found.Raises[c.ID])
		}},
		{audit.Hasty, "Approved in seconds", "A reviewer approved or edited it less than ten seconds after it was asked for, which leaves little time to read it.", hasteInWords},
		{audit.JustUnder, "Just under a threshold", aboutThresholds(found), view.Summary},
		{audit.ByLoan, "Decided by a loan", "Someone reviewed, settled or corrected it with authority that a colleague had lent them.", view.Summary},
		{audit.ByStanding, "Under a standing approval", "A reviewer had approved calls like it in advance, so nobody read this one before it was let through.", view.Summary},
		{refusedList, "Refused attempts", "Someone tried to decide a call without the authority to.", nil},
	}
}

func askedFor(r audit.Raise) string {
	if r.Damaged {
		return "Its record is damaged, so the amounts cannot be compared"
	}
	return "Asked for " + r.Asked.String()
}

func hasteInWords(_ *policy.Snapshot, c approval.Call) string {
	r, _ := c.HastyReview()
	action := "Approved"
	if r.Action == approval.Edit {
		action = "Edited"
	}
	return fmt.Sprintf("%s after %.1f s by %s", action, r.At.Sub(c.RequestedAt).Truncate(100*time.Millisecond).Seconds(), r.Reviewer)
}

func aboutThresholds(found audit.Found) string {
	var today, former []string
	for _, band := range found.Bands {
		text := fmt.Sprintf("%s (%s)", thresholdOf(band), found.Versions.Today.ToolTitle(band.Tool))
		if band.Former {
			former = append(former, text)
		} else {
			today = append(today, text)
		}
	}
	about := "Allowed within 10% below a threshold of its time, more than once in 24 hours for one requester and tool."
	if len(today) > 0 {
		about += " Thresholds: " + strings.Join(today, "; ") + "."
	}
	if len(former) > 0 {
		about += " Under earlier rules: " + strings.Join(former, "; ") + "."
	}
	return about
}

func thresholdOf(band audit.Band) string {
	text := band.Unit.Format(band.High)
	switch {
	case len(band.Except) > 0:
		return text + " in any currency but " + strings.Join(band.Except, ", ")
	case band.AnyCurrency:
		return text + " in any currency"
	}
	return text
}

func (h Pages) exceptionsPage(c *app.Context) error {
	ctx, kind := c.Ctx(), cmp.Or(audit.Exception(c.QueryParam("list")), audit.OutcomeUnknown)
	var found audit.Found
	var refusals []audit.Entry
	f, err := readFilterForm(c, func(q audit.Query) (err error) {
		if kind == refusedList {
			refusals, found.Next, err = h.Audit.AccessEvents(ctx, c.Actor, q, approval.EventRefused)
		} else {
			found, err = h.Audit.Exceptions(ctx, c.Actor, kind, q)
		}
		return err
	}, "list", "from", "to")
	if err != nil {
		return err
	}
	lists := exceptionLists(found)
	at := slices.IndexFunc(lists, func(l exceptionList) bool { return l.kind == kind })
	if at < 0 {
		return echo.ErrNotFound
	}
	list := lists[at]
	v := templates.ExceptionsView{
		ListHead: templates.ListHead{Path: exceptionsPath, List: string(kind), Title: list.label, About: list.about, Period: f.period()},
		Problem:  f.problem(), Results: resultsView(exceptionsPath, f, found, list.detail), Refusals: refusalRows(refusals),
	}
	v.Results.EmptyHead, v.Results.EmptyText = "Nothing to look into", "There is none of this kind. Try another list or period."
	if kind == audit.JustUnder && len(found.Bands) == 0 {
		v.Results.EmptyText = "No rule compares an amount with a number, so there is no threshold to stay under."
	}
	if kind == audit.ByStanding {
		v.Link = standingInForce()
	}
	if c.FromHTMX() {
		return c.Part(f.status(), templates.AuditResults(v.Results))
	}
	for _, l := range lists {
		v.Lists = append(v.Lists, templates.Tab{Label: l.label, URL: withQuery(exceptionsPath, f.values, "list", string(l.kind)), Current: l.kind == kind})
	}
	return h.render(c, f.status(), list.label, templates.AuditExceptions(v))
}

func refusalRows(entries []audit.Entry) []templates.RefusalRow {
	rows := make([]templates.RefusalRow, len(entries))
	for i, e := range entries {
		switch {
		case e.Damaged:
			rows[i] = templates.RefusalRow{At: e.At, Who: "Unknown", Answer: damagedEvent}
		case e.Event == nil:
			rows[i] = templates.RefusalRow{At: e.At, Who: approval.Erased, Subject: approval.Erased, Answer: erasedEvent}
		default:
			rows[i] = templates.RefusalRow{At: e.At, Who: e.Event.Actor, Subject: cmp.Or(e.Event.Subject, "Not recorded"), Answer: e.Event.Detail}
		}
		if e.CallID != "" {
			rows[i].Subject, rows[i].URL = e.CallID, timelinePath(e.CallID)
		}
	}
	return rows
}
