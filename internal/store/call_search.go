package store

import (
	"maps"
	"slices"

	"countersign/internal/approval"
)

// grantSearches is about how many searches a reader's grants are spread over.
const grantSearches = 16

// callSearch puts a reader's view into SQL.
type callSearch struct {
	Queries
	reader approval.Reader
	filter approval.CallFilter
	args   *params

	rareAgent bool // the filter's has few calls in the view
}

// stateOf returns the condition of a view's indexes.
func stateOf(view approval.View) string {
	switch view {
	case approval.ViewWaiting:
		return "decision = 'pending'"
	case approval.ViewUnknown:
		return "outcome = 'unknown'"
	case approval.ViewAccepted:
		return "outcome = 'accepted'"
	case approval.ViewFailed:
		return "decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run')"
	case approval.ViewDecided:
		return "decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn')"
	}
	return "TRUE"
}

// ways returns "tables WHERE condition" for each way that a call gets into the view.
func (s callSearch) ways() []string {
	if s.filter.View == approval.ViewAll && s.reader.All {
		return []string{"calls WHERE TRUE" + s.chosen(s.lead())}
	}
	me := opaque(s.args.add(s.reader.Requester()))
	own := func(state string) []string {
		state += s.chosen(noLead) // one person has fewer calls than one tool or team
		if s.reader.Guest != nil {
			return []string{"calls WHERE " + state + " AND requester = " + me + ofGuest(s.reader.Guest, s.args)}
		}
		return []string{
			"calls WHERE " + state + " AND requester = " + me,
			"calls WHERE " + state + " AND via <> '' AND via = " + me,
		}
	}
	others := func(state string) (ways []string) {
		for _, authority := range append([]approval.Authority{s.reader.Authority}, s.reader.Lent...) {
			ways = append(ways, s.waysBy(authority, me, state)...)
		}
		return ways
	}
	switch state := stateOf(s.filter.View); s.filter.View {
	case approval.ViewWaiting, approval.ViewDecided:
		return append(own(state+" AND verdict = 'confirm'"), others(state+" AND verdict = 'review'")...)
	case approval.ViewUnknown, approval.ViewAccepted:
		return others(state)
	case approval.ViewFailed:
		return append(own(state), others(state)...)
	}
	ways := append(own("TRUE"), others("TRUE")...)
	if s.reader.Reviews {
		ways = append(ways, "call_reviewers JOIN calls USING (requested_at, id) WHERE reviewer = "+me+s.chosen(noLead))
	}
	return ways
}

// waysBy returns the searches for other people's calls that one authority covers.
func (s callSearch) waysBy(a approval.Authority, me, state string) (ways []string) {
	f := s.filter
	grants := slices.DeleteFunc(slices.Clone(a.Grants), func(g approval.Grant) bool {
		return f.Tool != "" && !g.Tool.Match(f.Tool) || f.Team != "" && g.Team != "" && !g.Team.Match(f.Team)
	})
	if len(grants) == 0 {
		return nil
	}
	state = "calls WHERE " + state + s.apartFrom(me) + " AND " + s.amongReviewers(a.Roles, s.args)
	if a.For != "" {
		state += s.apartFrom(opaque(s.args.add(a.For)))
	}
	// A reader of more teams has enough calls to find them among those of their tools.
	if teams := ofOneTeam(grants); len(teams) <= fewNames && f.Team == "" && !s.hasShortIndex() {
		for _, team := range slices.Sorted(maps.Keys(teams)) {
			ways = append(ways, state+s.chosen(noLead)+s.ofTeam(string(team))+" AND "+granted(alike(teams[team]), noLead, s.args))
		}
		grants = slices.DeleteFunc(grants, func(g approval.Grant) bool { return teams[g.Team] != nil })
	}
	groups := alike(grants)
	for some := range slices.Chunk(groups, 1+len(groups)/grantSearches) {
		ways = append(ways, state+s.chosen(s.lead())+" AND "+granted(some, s.lead(), s.args))
	}
	return ways
}

// ofOneTeam returns, by team, the grants that name theirs without a wildcard.
func ofOneTeam(grants []approval.Grant) map[approval.Glob][]approval.Grant {
	teams := map[approval.Glob][]approval.Grant{}
	for _, g := range grants {
		if g.Team != "" && isName(g.Team) {
			teams[g.Team] = append(teams[g.Team], g)
		}
	}
	return teams
}

// apartFrom leaves out a person's own calls and, among those that wait, the ones that they have approved.
func (s callSearch) apartFrom(person string) string {
	others := " AND requester <> " + person + " AND via <> " + person
	if s.filter.View != approval.ViewWaiting {
		return others
	}
	return others + ` AND NOT EXISTS (SELECT 1 FROM call_reviewers r
		WHERE r.reviewer = ` + person + ` AND r.requested_at = calls.requested_at AND r.id = calls.id AND r.reviewed = calls.revision)`
}

// lead is the column whose index a search goes by. The others are hidden from the planner.
type lead string

const (
	noLead  lead = ""
	byTool  lead = "tool"
	byTeam  lead = "team"
	byAgent lead = "agent"
)

func (l lead) column(name lead) string {
	if l == name {
		return string(name)
	}
	return opaque(string(name))
}

func (s callSearch) hasShortIndex() bool {
	return s.filter.Requester != "" || s.filter.Standing != "" || s.rareAgent
}

func (s callSearch) lead() lead {
	switch view := s.filter.View; {
	case s.hasShortIndex():
		return noLead
	case s.filter.Team != "":
		return byTeam
	case view == approval.ViewUnknown || view == approval.ViewAccepted: // few calls are
		return noLead
	}
	return byTool
}

// chosen returns the conditions for the filter's tool and team.
func (s callSearch) chosen(l lead) (conditions string) {
	if s.filter.Tool != "" {
		conditions = " AND " + l.column(byTool) + " = " + s.args.add(approval.Clean(s.filter.Tool))
	}
	if l == byTeam {
		return conditions + s.ofTeam(s.filter.Team)
	}
	if s.filter.Team != "" {
		conditions += " AND " + l.column(byTeam) + " = " + s.args.add(s.filter.Team)
	}
	return conditions
}

// ofTeam repeats the condition of the teams' indexes.
func (s callSearch) ofTeam(team string) string {
	return " AND team <> '' AND team = " + s.args.add(team)
}
