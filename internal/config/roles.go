package config

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"countersign/internal/approval"
)

func readRole(_ string, v value) Role {
	o := v.object()
	defer o.close()
	return Role{
		Inherits:     o.get("inherits").words(),
		Use:          o.get("use").globs(),
		Approve:      list(o.get("approve"), readGrant),
		DelegateTo:   o.get("delegate_to").words(),
		ActForOthers: o.get("act_for_others").flag(),
		Audit:        o.get("audit").flag(),
		Admin:        o.get("admin").flag(),
	}
}

func readGrant(v value) Grant {
	if v.is(yaml.ScalarNode) {
		v.fail("write each grant as {tools: [NAME], up_to: AMOUNT}, where up_to is optional")
	}
	o := v.object()
	defer o.close()
	grant := Grant{
		Tools:  o.get("tools").required(`the tools that it may approve, or ["*"]`).globs(),
		Agents: o.get("agents").filled("to cover every agent").globs(),
		Teams:  list(o.get("teams").filled("to cover every team"), value.teamGlob),
	}
	if upTo := o.get("up_to").filled("to set no limit"); upTo.is(yaml.MappingNode) {
		grant.UpToIn = byCurrency(upTo, value.limit)
	} else {
		grant.UpTo = upTo.limit()
	}
	return grant
}

// teamGlob takes any characters, since a team's name may come from facts.
func (v value) teamGlob() string {
	glob := approval.TeamName(v.word())
	if strings.Contains(glob, ",") {
		v.fail("%q has a comma; write a list as [eu, us], and ? for a comma in a team's name", glob)
	}
	return glob
}

// team is a team's name, or a template that gives it.
func (v value) team() string {
	text := v.word()
	if _, ok := Template(text); ok {
		return text
	}
	if strings.ContainsAny(text, "{}") {
		v.fail(`must be a name, or one whole template such as "{{ facts.region }}" or "{{ 'sales-' + facts.region }}"`)
	} else if len(text) > approval.MaxName {
		v.fail("is longer than %d bytes", approval.MaxName)
	}
	return approval.TeamName(text)
}
