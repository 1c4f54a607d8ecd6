package store

import (
	"fmt"
	"strings"

	"countersign/internal/approval"
)

// granted and amongReviewers say in SQL what authz.Check says of a review.
func granted(grants []approval.Grant, toolColumn string, args *params) string {
	value := func(text string) string { return args.add(text) }
	if len(grants) > 1 {
		value = args.spell
	}
	covers := make([]string, len(grants))
	for i, g := range grants {
		covers[i] = fits(toolColumn, g.Tool, value) + " AND " + fits("agent", g.Agent, value)
		if g.Team != "" {
			covers[i] += " AND team <> '' AND " + fits("team", g.Team, value)
		}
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

func fits(column string, g approval.Glob, value func(string) string) string {
	if g == "*" {
		return "TRUE"
	}
	if !strings.ContainsAny(string(g), "*?") {
		return column + " = " + value(string(g))
	}
	like := strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`, `*`, `%`, `?`, `_`).Replace(string(g))
	return column + " LIKE " + opaque(value(like)) + " ESCAPE '!'"
}

// opaque hides a text from the planner. Seeing a parameter, SQLite would plan the
// statement anew on every use, in case the value suits a pattern or a partial index.
func opaque(text string) string { return "(" + text + " || '')" }
