package store

import (
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// grantGroup is grants that differ only in their team.
type grantGroup struct {
	approval.Grant
	teams []approval.Glob
}

func alike(grants []approval.Grant) (groups []grantGroup) {
	place := map[approval.Grant]int{}
	for _, g := range grants {
		team := g.Team
		g.Team = ""
		if _, known := place[g]; !known {
			place[g], groups = len(groups), append(groups, grantGroup{Grant: g})
		}
		groups[place[g]].teams = append(groups[place[g]].teams, team)
	}
	return groups
}

// granted and amongReviewers say in SQL what authz.Check says of a review.
func granted(groups []grantGroup, l lead, args *params) string {
	value := func(text string) string { return args.add(text) }
	if len(groups) > 1 {
		value = args.spell
	}
	covers := make([]string, len(groups))
	for i, g := range groups {
		covers[i] = fits(l.column(byTool), g.Tool, value) + " AND " + often(fits(opaque("agent"), g.Agent, value)) + " AND " + inTeams(g.teams, args)
		if limit := countable(g.UpTo); limit != nil {
			covers[i] += " AND countable <= " + value(*limit)
		} else if g.UpTo != "" {
			covers[i] += " AND FALSE" // no amount is within it
		}
		if g.Currency != "" {
			covers[i] += " AND currency = " + value(g.Currency)
		} else if g.UpTo != "" {
			covers[i] += " AND NOT currency_varies"
		}
	}
	return "(" + strings.Join(covers, " OR ") + ")"
}

func inTeams(teams []approval.Glob, args *params) string {
	if slices.Contains(teams, "") {
		return "TRUE"
	}
	column := opaque("team")
	var names, tests []string
	for _, team := range teams {
		if isName(team) {
			names = append(names, args.spell(string(team)))
		} else {
			tests = append(tests, fits(column, team, args.spell))
		}
	}
	if names != nil {
		tests = append(tests, column+" IN ("+strings.Join(names, ", ")+")")
	}
	return column + " <> '' AND " + often(strings.Join(tests, " OR "))
}

// often wraps a test of an opaque column. Otherwise PostgreSQL expects almost
// no match, and sorts every call rather than walk an index.
func often(test string) string { return "coalesce(" + test + ", FALSE)" }

func (q Queries) amongReviewers(roles []string, args *params) string {
	held := "SELECT value FROM " + q.textsOf(opaque(args.add(asJSON{roles})))
	oneOf := func(list string) string {
		return "EXISTS (SELECT 1 FROM " + q.textsOf(list) + " wanted WHERE wanted.value IN (" + held + "))"
	}
	return "(reviewer_roles IS NULL OR " + oneOf("reviewer_roles") + ") AND (also_reviewer_roles IS NULL OR NOT EXISTS (" +
		"SELECT 1 FROM " + q.textsOf("also_reviewer_roles") + " lists WHERE NOT " + oneOf("lists.value") + "))"
}

// textsOf returns a table with the items of a JSON array in its column value.
func (q Queries) textsOf(array string) string { return fmt.Sprintf(q.dialect.jsonItems, array) }

func isName(g approval.Glob) bool { return !strings.ContainsAny(string(g), "*?") }

func fits(column string, g approval.Glob, value func(string) string) string {
	if g == "*" {
		return "TRUE"
	}
	if isName(g) {
		return column + " = " + value(string(g))
	}
	like := strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`, `*`, `%`, `?`, `_`).Replace(string(g))
	return column + " LIKE " + opaque(value(like)) + " ESCAPE '!'"
}

// opaque hides a text from the planner. Seeing a parameter, SQLite would plan the
// statement anew on every use, in case the value suits a pattern or a partial index.
func opaque(text string) string { return "(" + text + " || '')" }
