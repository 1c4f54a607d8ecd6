package config

import (
	"encoding/json"
	"fmt"
)

// ReadPolicy takes back from the text of Policy what describing past calls, checking their approvals and erasing them needs: the roles, the
// agents' names, the tools' amounts, the teams of both, and the rules' tools, conditions, windows, reviewers and escalations. It cannot be run.
func ReadPolicy(text json.RawMessage) (*Config, error) {
	var p policy
	if err := json.Unmarshal(text, &p); err != nil {
		return nil, fmt.Errorf("read a version of the rules: %w", err)
	}
	c := &Config{Tools: map[string]Tool{}, Agents: map[string]Agent{}, Roles: map[string]Role{}}
	for _, r := range p.Rules {
		rule, err := r.read()
		if err != nil {
			return nil, fmt.Errorf("read the rule %q: %w", r.Name, err)
		}
		c.Rules = append(c.Rules, rule)
	}
	for name, role := range p.Roles {
		c.Roles[name] = role.read()
	}
	for name, t := range p.Tools {
		c.Tools[name] = Tool{Amount: t.Amount.read(), Team: t.Team}
	}
	for name, a := range p.Agents {
		c.Agents[name] = Agent{Team: a.Team}
	}
	return c, nil
}

func (p rulePolicy) read() (r Rule, err error) {
	r = Rule{Name: p.Name, Tools: p.Tools, When: p.When, Reviewers: p.Reviewers}
	if p.Total != nil {
		r.Total = &Total{}
		if r.Total.Within, err = ParseDuration(p.Total.Within); err != nil {
			return r, err
		}
	}
	if p.Escalate != nil {
		r.Escalate = &Escalate{To: p.Escalate.To}
		r.Escalate.After, err = ParseDuration(p.Escalate.After)
	}
	return r, err
}

func (p rolePolicy) read() Role {
	r := Role{Inherits: p.Inherits, Use: p.Use, ActForOthers: p.ActForOthers, Audit: p.Audit, Admin: p.Admin, DelegateTo: p.DelegateTo}
	for _, g := range p.Approve {
		r.Approve = append(r.Approve, Grant{Tools: g.Tools, Agents: g.Agents, Teams: g.Teams, UpTo: json.Number(g.UpTo), UpToIn: g.UpToIn})
	}
	return r
}

func (p *amountPolicy) read() *Amount {
	if p == nil {
		return nil
	}
	a := &Amount{Argument: p.Argument, MinorUnits: p.MinorUnits, Decimals: p.Decimals}
	if _, fixed := Currency(p.Currency); fixed {
		a.Currency = p.Currency
	} else {
		a.Template = p.Currency
	}
	return a
}
