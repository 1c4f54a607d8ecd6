package view

import (
	"maps"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Grants says in words what a role may approve, with what it inherits.
func Grants(p *policy.Snapshot, role string) (words []string) {
	grants := p.Roles.Authority([]string{role}).Grants
	ofTool := map[approval.Glob][]approval.Grant{}
	for _, grant := range grants {
		ofTool[grant.Tool] = append(ofTool[grant.Tool], grant)
	}
	for _, grant := range grants {
		larger := func(other approval.Grant) bool { return exceeds(other, grant) }
		if !slices.ContainsFunc(ofTool["*"], larger) && !slices.ContainsFunc(ofTool[grant.Tool], larger) {
			words = append(words, describeGrant(p, grant))
		}
	}
	return words
}

// exceeds reports whether one grant plainly holds all of another, whose limit would then mislead.
func exceeds(g, other approval.Grant) bool {
	if g.Tool != "*" && g.Tool != other.Tool || g.Agent != "*" && g.Agent != other.Agent || g.Team != "" && g.Team != other.Team {
		return false
	}
	limit, limited := g.UpTo.Decimal()
	otherLimit, otherLimited := other.UpTo.Decimal()
	return !limited && g != other || limited && otherLimited && g.Currency == other.Currency && limit.GreaterThan(otherLimit)
}

func describeGrant(p *policy.Snapshot, g approval.Grant) string {
	text := "Approve " + string(g.Tool)
	if g.Tool == "*" {
		text = "Approve any tool"
	}
	if g.Agent != "*" {
		text += " for " + string(g.Agent)
	}
	if strings.ContainsAny(string(g.Team), "*?") {
		text += " in teams matching " + string(g.Team)
	} else if g.Team != "" {
		text += " in team " + string(g.Team)
	}
	if g.UpTo == "" {
		return text
	}
	return text + " up to " + limitOf(p, g)
}

func limitOf(p *policy.Snapshot, g approval.Grant) string {
	unit := p.UnitOf(string(g.Tool), g.Currency)
	limit := unit.Format(g.UpTo)
	varying := func(tool string) bool { return g.Tool.Match(tool) && p.CurrencyVaries(tool) }
	switch {
	case g.Currency != "" && unit.Currency == "": // a pattern, whose tools may count in cents or not
		return limit + " in " + g.Currency + ", in the tool’s own unit"
	case g.Currency != "":
		return limit
	case p.CurrencyVaries(string(g.Tool)):
		return limit + ", which covers no call, since the tool’s currency varies"
	case slices.ContainsFunc(slices.Collect(maps.Keys(p.Config.Tools)), varying):
		return limit + ", except tools whose currency varies"
	}
	return limit
}
