package audit

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/internal/audit/authority"
	"countersign/web/templates"
)

const (
	authorityPath = "/audit/authority"
	authorityRows = 50 // on a page of each list
)

func (h Pages) authorityPage(c *app.Context) error {
	visit := audit.Arrive
	if c.QueryParams().Has("continue") {
		visit = audit.Continue
	}
	found, err := h.Authority.Advance(c.Ctx(), c.Actor, visit)
	if err != nil {
		return err
	}
	query := pick(c.QueryParams(), "failures", "grants")
	query.Set("continue", "1")
	v := templates.AuthorityView{Checked: int(found.Checked), Sealed: int(found.Sealed), Began: found.Began, ErasedSince: found.ErasedSince}
	v.Answer, v.Details = authorityAnswer(found)
	if found.Unfinished() {
		v.ContinueURL = withQuery(authorityPath, query)
	}
	failures, pager := newestFirst(found.Failures, query, "failures")
	v.FailuresPager = pager
	for _, f := range failures {
		v.Failures = append(v.Failures, templates.FailureRow{
			ID: f.CallID, URL: timelinePath(f.CallID), Tool: c.Policy.ToolTitle(f.Tool), Agent: c.Policy.AgentTitle(f.Agent),
			Reasons: f.Reasons, At: f.At,
		})
	}
	if found.Broken == nil && !found.Unfinished() {
		v.Grants, v.GrantsPager = grantRows(found, query)
	}
	if c.FromHTMX() {
		return c.Part(http.StatusOK, templates.AuditAuthority(v))
	}
	return h.render(c, http.StatusOK, "Authority", templates.AuditAuthority(v))
}

func (h Pages) checkAgain(c *app.Context) error {
	if err := h.Authority.Forget(c.Ctx(), c.Actor); err != nil {
		return err
	}
	return c.GoTo(authorityPath)
}

// authorityAnswer has the command's words, but only for a check that has read the whole log.
func authorityAnswer(a audit.Authority) (answer templates.Message, details []string) {
	read := fmt.Sprintf("So far the check has read %s of %s events.", templates.Figure(int(a.Checked)), templates.Figure(int(a.Sealed)))
	switch {
	case a.Broken != nil:
		return templates.Message{Tone: templates.Bad, Text: authority.LogDamaged},
			[]string{"The check stopped at this: " + a.Broken.Error() + ".", "Ask whoever runs the server to run countersign verify."}
	case a.Unfinished() && len(a.Failures) > 0:
		return templates.Message{Tone: templates.Bad, Text: "Still checking. At least " + a.Answer()}, []string{read}
	case a.Unfinished():
		return templates.Message{Tone: templates.Info, Text: "Still checking. There is no answer yet."}, []string{read}
	case !a.Passed():
		return templates.Message{Tone: templates.Bad, Text: a.Answer()}, a.Counts()
	case a.Approved+a.Erased == 0:
		return templates.Message{Tone: templates.Neutral, Text: a.Answer()}, append(a.Counts(), "Come back once someone has approved a call.")
	case a.Approved == 0:
		return templates.Message{Tone: templates.Neutral, Text: a.Answer()}, a.Counts()
	}
	return templates.Message{Tone: templates.Good, Text: a.Answer()}, a.Counts()
}

func grantRows(a audit.Authority, query url.Values) (rows []templates.GrantRow, _ templates.ListPager) {
	grants, pager := newestFirst(a.Grants, query, "grants")
	for _, g := range grants {
		row := templates.GrantRow{What: g.What(), Calls: int(g.Calls), At: g.At}
		if g.SealedLate() {
			row.SealedLate = g.SealedAt
		}
		rows = append(rows, row)
	}
	return rows, pager
}

// newestFirst returns the page of a list that the named parameter numbers, or the nearest that there is.
func newestFirst[T any](all []T, query url.Values, name string) (shown []T, pager templates.ListPager) {
	pages := (len(all) + authorityRows - 1) / authorityRows
	page, _ := strconv.Atoi(query.Get(name)) // anything else asks for the first
	page = max(1, min(page, pages))
	skipped := (page - 1) * authorityRows
	shown = slices.Clone(all[max(0, len(all)-skipped-authorityRows) : len(all)-skipped])
	slices.Reverse(shown)
	if pages > 1 {
		pager.Shown = fmt.Sprintf("%s to %s of %s", templates.Figure(skipped+1), templates.Figure(skipped+len(shown)), templates.Figure(len(all)))
	}
	if page > 1 {
		pager.NewerURL = withQuery(authorityPath, query, name, strconv.Itoa(page-1))
	}
	if page < pages {
		pager.OlderURL = withQuery(authorityPath, query, name, strconv.Itoa(page+1))
	}
	return shown, pager
}

// authorityAlarm is for the overview, which is silent unless something is wrong.
func authorityAlarm(a audit.Authority) templates.Message {
	switch {
	case a.Broken != nil || a.Damaged > 0:
		return templates.Message{Tone: templates.Bad, Text: authority.LogDamaged}
	case a.Passed():
		return templates.Message{}
	case a.Unfinished():
		return templates.Message{Tone: templates.Bad, Text: "In the whole log, at least " + a.Answer()}
	}
	return templates.Message{Tone: templates.Bad, Text: "In the whole log, " + a.Answer()}
}

func authorityOfCall(a audit.Authority, t audit.Timeline) templates.Message {
	switch verdict, reasons := a.OfCall(t); verdict {
	case audit.CallApproved:
		return templates.Message{Tone: templates.Good, Text: "This call had the approvals that it needed."}
	case audit.CallAllowed:
		return templates.Message{Tone: templates.Neutral, Text: "A rule allowed this call, so it needed no approval."}
	case audit.CallUnapproved:
		return templates.Message{Tone: templates.Bad, Text: "This call ran without the approvals that it needed. " + strings.Join(reasons, " ")}
	case audit.CallErased:
		return templates.Message{Tone: templates.Neutral, Text: "Whether it had its approvals can no longer be checked."}
	case audit.CallNotReached:
		return templates.Message{Tone: templates.Neutral, Text: "Whether this call had its approvals has not been checked yet."}
	case audit.CallUncheckable:
		return templates.Message{Tone: templates.Warn, Text: "The log is damaged, so it does not show whether this call had its approvals."}
	case audit.CallNotRun:
	}
	return templates.Message{}
}
