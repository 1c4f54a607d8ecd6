package account

import (
	"cmp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the container and Windows have no zones of their own

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/web/templates"
)

func (h Pages) awayView(c *app.Context, form templates.LoanForm) (v templates.AwayView, err error) {
	v.Form = form
	if v.Loans, err = h.Inbox.Loans(c.Ctx(), c.Actor); err != nil {
		return v, err
	}
	// An administrator or auditor gets everyone's.
	v.Loans = slices.DeleteFunc(v.Loans, func(l approval.Loan) bool { return !l.Involves(c.Actor.Email) })
	for _, role := range c.Actor.Roles {
		if c.Policy.Roles.MayLend([]string{role}) {
			v.Lendable = append(v.Lendable, templates.RoleView{Name: role, May: view.Grants(c.Policy, role)})
		}
	}
	colleagues, err := h.Accounts.Colleagues(c.Ctx(), c.Actor)
	for _, colleague := range colleagues {
		label := colleague.Email
		if colleague.Name != "" {
			label = colleague.Name + " (" + colleague.Email + ")"
		}
		if len(colleague.Lent) < len(v.Lendable) {
			label += ", only as " + strings.Join(colleague.Lent, " and ")
		}
		v.Colleagues = append(v.Colleagues, templates.Option{Value: colleague.Email, Label: label})
	}
	return v, err
}

func (h Pages) lend(c *app.Context) error {
	form := templates.LoanForm{To: c.Posted("to"), From: c.Posted("from"), Until: c.Posted("until"), Zone: c.Posted("zone")}
	var loan approval.Loan
	asked, err := readLoan(form, h.Inbox.Now())
	if err == nil {
		loan, err = h.Engine.Lend(c.Ctx(), c.Actor, asked)
	}
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showAccount(c, status, templates.AccountView{Away: templates.AwayView{Form: form}, Refused: app.Refused(refusal)})
	} else if err != nil {
		return err
	}
	return c.Done("/account", loan.To+" can decide for you "+periodInWords(loan, asked.Until.Location())+".")
}

func periodInWords(l approval.Loan, zone *time.Location) string {
	const layout = "2 January 2006, 15:04"
	lastMoment := l.Until.Add(-time.Second)
	return "from " + l.From.In(zone).Format(layout) + " until " + lastMoment.In(zone).Format(layout) + " (" + zone.String() + ")"
}

// readLoan turns days into times: from the midnight before the first to the one after the last.
func readLoan(form templates.LoanForm, now time.Time) (asked engine.NewLoan, err error) {
	name := cmp.Or(strings.TrimSpace(form.Zone), "UTC")
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return asked, approval.Errorf(approval.BadRequest, "That is not a time zone’s name. Write it like Europe/Berlin, America/New_York or UTC.").At("zone")
	}
	asked.To = form.To
	var ok bool
	if asked.From, ok = readDay(form.From, zone); !ok && strings.TrimSpace(form.From) != "" {
		return asked, approval.Errorf(approval.BadRequest, "Give the first day as year-month-day, or leave it empty.").At("from")
	}
	last, ok := readDay(form.Until, zone)
	if !ok {
		return asked, approval.Errorf(approval.BadRequest, "Give the last day, as year-month-day.").At("until")
	}
	if asked.From.Before(now) {
		asked.From = now.In(zone)
	}
	asked.Until = withinLimit(asked.From, last.AddDate(0, 0, 1))
	return asked, nil
}

// readDay returns the midnight before a day, in any spelling that is not ambiguous.
func readDay(typed string, zone *time.Location) (midnight time.Time, ok bool) {
	first, last, err := approval.ParseSpan("day", strings.TrimSpace(typed))
	if isDay := last.After(first); err != nil || !isDay {
		return time.Time{}, false
	}
	return time.Date(first.Year(), first.Month(), first.Day(), 0, 0, 0, 0, zone), true
}

// withinLimit ends a loan early by the hour that a change of the clocks would take it over the limit.
func withinLimit(from, until time.Time) time.Time {
	limit := from.Add(approval.LongestLoan)
	limitByCalendar := from.AddDate(0, 0, int(approval.LongestLoan/(24*time.Hour)))
	if until.After(limit) && !until.After(limitByCalendar) {
		return limit
	}
	return until
}

func (h Pages) endOwnLoan(c *app.Context) error {
	if _, err := h.Engine.EndLoan(c.Ctx(), c.Actor, c.Param("id")); err != nil {
		return err
	}
	return c.Done("/account", "The loan has ended.")
}
