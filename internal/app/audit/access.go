package audit

import (
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/web/templates"
)

const (
	accessPath  = "/audit/access"
	erasedEvent = "The content of this event was erased."
)

type accessList struct {
	name, label, about string
	kinds              []approval.EventType
}

func accessLists() []accessList {
	return []accessList{
		{"", "All events", "Sign-ins, roles, tokens, loans, standing approvals, stops, exports and changes of the rules.", nil},
		{"loans", "Loans", "Each loan that was given, or ended before its time.",
			[]approval.EventType{approval.EventLoanGiven, approval.EventLoanEnded}},
		{"standing", "Standing approvals", "Each standing approval that was given, or ended before its time.",
			[]approval.EventType{approval.EventStandingGiven, approval.EventStandingEnded}},
	}
}

func (h Pages) accessPage(c *app.Context) error {
	lists := accessLists()
	at := slices.IndexFunc(lists, func(l accessList) bool { return l.name == c.QueryParam("list") })
	if at < 0 {
		return echo.ErrNotFound
	}
	list := lists[at]
	var entries []audit.Entry
	var next string
	f, err := readFilterForm(c, func(q audit.Query) (err error) {
		entries, next, err = h.Audit.AccessEvents(c.Ctx(), c.Actor, q, list.kinds...)
		return err
	}, "list", "from", "to")
	if err != nil {
		return err
	}
	v := templates.AccessView{Pager: pagerOf(accessPath, f, next), ListHead: templates.ListHead{
		Path: accessPath, List: list.name, Title: list.label, About: list.about, Period: f.period(),
	}, Problem: f.problem()}
	if list.name == "standing" {
		v.Link = standingInForce()
	}
	for _, l := range lists {
		v.Lists = append(v.Lists, templates.Tab{Label: l.label, URL: withQuery(accessPath, f.values, "list", l.name), Current: l.name == list.name})
	}
	for _, e := range entries {
		v.Rows = append(v.Rows, accessRow(e))
	}
	return h.render(c, f.status(), "Access log", templates.AuditAccess(v))
}

func standingInForce() templates.Tab {
	return templates.Tab{Label: "The standing approvals that are in force", URL: view.StandingPath("")}
}

func accessRow(e audit.Entry) templates.AccessRow {
	row := templates.AccessRow{At: e.At, Event: string(e.Type), Who: "Unknown", Detail: damagedEvent}
	if e.Event == nil {
		if !e.Damaged {
			row.Who, row.Detail = approval.Erased, erasedEvent
		}
		if e.CallID != "" {
			row.Subject, row.URL = e.CallID, timelinePath(e.CallID)
		}
		return row
	}
	row.Who, row.Subject, row.Detail = e.Event.Actor, e.Event.Subject, e.Event.Detail
	if row.Subject == row.Who {
		row.Subject = ""
	}
	if e.CallID != "" {
		row.URL = timelinePath(e.CallID)
	} else if s, ok := standingOf(*e.Event); ok && s.CallID != "" {
		row.URL = timelinePath(s.CallID)
	}
	return row
}
