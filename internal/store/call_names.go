package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// A search tests call after call until its page is full, and so all of a view's calls if none matches.
// It therefore first looks which tools, teams and agents those calls have, leaping through their indexes.

const (
	mostNames = 1000 // facts can make up any number of teams, and a model any number of tools
	fewNames  = 4    // are each worth a search of their own
	fewCalls  = 500  // are quicker to sort than to find in order
)

// namesIn returns the condition of the index that has a column's names in a view, or "" if there is none.
func namesIn(view approval.View, column lead) string {
	state, indexed := stateOf(view), view == approval.ViewWaiting || view == approval.ViewDecided || view == approval.ViewFailed
	switch {
	case column == byTeam:
		return state + " AND team <> ''"
	case indexed:
		return state
	case column == byTool:
		return "TRUE"
	}
	return ""
}

// globOn returns the place of a grant's glob for a column, or nil if the grant covers all.
func globOn(g *approval.Grant, column lead) *approval.Glob {
	switch {
	case column == byTool && g.Tool != "*":
		return &g.Tool
	case column == byTeam && g.Team != "":
		return &g.Team
	case column == byAgent && g.Agent != "*":
		return &g.Agent
	}
	return nil
}

// narrowed returns the search without the grants that cover no call of its view, and
// with names for the globs that few fit. It reports false if the search can find nothing.
func (s callSearch) narrowed(ctx context.Context) (_ callSearch, possible bool, err error) {
	if s.hasShortIndex() || s.filter.View == approval.ViewAll && s.reader.All {
		return s, true, nil
	}
	if state := namesIn(s.filter.View, byAgent); s.filter.Agent != "" && state != "" {
		var calls int
		err := s.get(ctx, &calls, fmt.Sprintf(`SELECT count(*) FROM (SELECT 1 FROM calls WHERE %s AND %s ORDER BY agent LIMIT %d) counted`,
			state, ofAgent("$1"), fewCalls), approval.Clean(s.filter.Agent))
		if s.rareAgent = calls < fewCalls; err != nil || s.rareAgent {
			return s, calls > 0, err
		}
	}
	known, err := s.names(ctx, s.columnsInDoubt())
	if tools, ok := known[byTool]; err != nil || ok && s.filter.Tool != "" && !slices.Contains(tools, approval.Clean(s.filter.Tool)) {
		return s, false, err
	}
	s.reader.Authority, s.reader.Lent = known.narrow(s.reader.Authority), slices.Clone(s.reader.Lent)
	for i, lent := range s.reader.Lent {
		s.reader.Lent[i] = known.narrow(lent)
	}
	return s, true, nil
}

// ofAgent is a range, since PostgreSQL expects an equality to hold for every call where there is only one agent.
func ofAgent(name string) string { return "agent BETWEEN " + opaque(name) + " AND " + opaque(name) }

// columnsInDoubt returns those in which a grant may match nothing, without an index leading straight to that answer.
func (s callSearch) columnsInDoubt() (columns []lead) {
	grants := slices.Clone(s.reader.Authority.Grants)
	for _, lent := range s.reader.Lent {
		grants = append(grants, lent.Grants...)
	}
	some := func(test func(approval.Grant) bool) bool { return slices.ContainsFunc(grants, test) }
	ledByTool := s.filter.Team == "" && !some(func(g approval.Grant) bool { return g.Team != "" })
	toolInDoubt := func(g approval.Grant) bool {
		if ledByTool {
			return g.Tool != "*" && !isName(g.Tool)
		}
		return g.Tool != "*" || s.filter.Tool != ""
	}
	if some(toolInDoubt) {
		columns = append(columns, byTool)
	}
	if s.filter.Team == "" && (len(ofOneTeam(grants)) > fewNames || some(func(g approval.Grant) bool { return !isName(g.Team) })) {
		columns = append(columns, byTeam)
	}
	if namesIn(s.filter.View, byAgent) != "" && some(func(g approval.Grant) bool { return g.Agent != "*" }) {
		columns = append(columns, byAgent)
	}
	return columns
}

// names has, for some columns, every value that the calls of a view have there.
type names map[lead][]string

// names leaves out a column that has too many.
func (s callSearch) names(ctx context.Context, columns []lead) (names, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	found := names{}
	var lists []string
	for _, column := range columns {
		found[column] = nil
		order := string(column)
		if column != byAgent { // only the view's own index has this order; SQLite would take the smallest
			order += ", " + orderOf(s.filter.View).column
		}
		lists = append(lists, fmt.Sprintf(`SELECT '%[1]s', name FROM (
			WITH RECURSIVE found (name, n) AS (
				SELECT (SELECT %[1]s FROM calls WHERE %[2]s ORDER BY %[4]s LIMIT 1), 1
				UNION ALL
				SELECT (SELECT %[1]s FROM calls WHERE %[1]s > found.name AND %[2]s ORDER BY %[4]s LIMIT 1), n + 1
				FROM found WHERE name IS NOT NULL AND n <= %[3]d)
			SELECT name FROM found WHERE name IS NOT NULL) names`, column, namesIn(s.filter.View, column), mostNames, order))
	}
	err := each(ctx, s.Queries, func(row *[2]string) []any { return []any{&row[0], &row[1]} }, func(row [2]string) error {
		found[lead(row[0])] = append(found[lead(row[0])], row[1])
		return nil
	}, strings.Join(lists, " UNION ALL "))
	maps.DeleteFunc(found, func(_ lead, values []string) bool { return len(values) > mostNames })
	return found, err
}

// narrow returns an authority that covers the same of the view's calls.
func (n names) narrow(a approval.Authority) approval.Authority {
	for _, column := range slices.Sorted(maps.Keys(n)) {
		var grants []approval.Grant
		resolved := map[approval.Glob][]approval.Glob{}
		for _, g := range a.Grants {
			glob := globOn(&g, column)
			if glob == nil {
				grants = append(grants, g)
				continue
			}
			if _, ok := resolved[*glob]; !ok {
				resolved[*glob] = resolve(*glob, n[column])
			}
			for _, name := range resolved[*glob] {
				*glob = name
				grants = append(grants, g)
			}
		}
		a.Grants = grants
	}
	return a
}

// resolve returns the values that fit a glob or, if they are many, the glob itself.
func resolve(glob approval.Glob, values []string) (fitting []approval.Glob) {
	for _, value := range values {
		if value != string(glob) && (isName(glob) || !glob.Match(value)) {
			continue
		}
		// A value with a wildcard in it would stand for others too.
		if len(fitting) == fewNames || !isName(approval.Glob(value)) {
			return []approval.Glob{glob}
		}
		fitting = append(fitting, approval.Glob(value))
	}
	return fitting
}
