package config

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v4"

	"countersign/internal/approval"
)

// Case is one call in a file for the command test, and what the rules should say of it.
type Case struct {
	Name                   string
	Line                   int
	Agent, Tool, Requester string
	Roles                  []string
	Profile                approval.Profile
	Arguments, Facts       json.RawMessage
	Total                  json.Number // with this call, as the rules see it
	Count                  int         // the same

	// What is expected; a nil or empty one is not compared.
	Verdict   string
	Rule      *string // points to "" if no rule should match
	Team      *string // points to "" if it should have none
	Approvals *int
}

// ParseCases reads a file of cases for the configuration. Its error is Problems.
func (c *Config) ParseCases(data []byte) ([]Case, error) {
	return read(data, nil, func(root value) []Case {
		return list(root.required("a list of cases, each with name, tool, arguments and expect"), c.readCase)
	})
}

func (c *Config) readCase(v value) Case {
	o := v.object()
	defer o.close()
	k := Case{
		Name:      o.get("name").required("what the case shows").text(),
		Line:      v.r.cfg.lines[v.path],
		Agent:     o.get("agent").oneOf(keys(c.Agents)),
		Tool:      o.get("tool").required("the tool that is called").text(),
		Requester: o.get("requester").word(),
		Roles:     list(o.get("roles"), func(role value) string { return role.oneOf(keys(c.Roles)) }),
		Profile:   o.get("profile").profile(),
		Arguments: o.get("arguments").jsonObject(json.RawMessage("{}")),
		Facts:     o.get("facts").jsonObject(nil),
		Total:     o.get("total").limit(),
		Count:     o.get("count").integer(1, 1),
	}
	expect := o.get("expect").object()
	defer expect.close()
	k.Verdict = expect.get("verdict").filled("to accept any").choice("", "allow", "confirm", "review", "block", "invalid")
	if rule := expect.get("rule"); rule.present {
		k.Rule = new(rule.text())
	}
	if team := expect.get("team"); team.present {
		k.Team = new(approval.TeamName(team.text()))
	}
	k.Approvals = optional(expect.get("approvals").filled("to accept any"), func(v value) int { return v.integer(0, 0) })
	return k
}

// oneOf returns one of the configured names, or "" if it is absent.
func (v value) oneOf(names []string) string {
	if name := v.word(); slices.Contains(names, name) {
		return name
	}
	return v.choice("", names...)
}

// profile takes each value as the text that is written, since a profile holds nothing else.
func (v value) profile() approval.Profile {
	p := approval.Profile(table(v, value.verbatim))
	if err := p.Check(); err != nil {
		v.fail("%v", err)
	}
	return p
}

func (v value) jsonObject(fallback json.RawMessage) json.RawMessage {
	if !v.set() {
		return fallback
	}
	if !v.is(yaml.MappingNode) {
		v.fail("must be a mapping, written as key: value")
	}
	return v.json()
}
