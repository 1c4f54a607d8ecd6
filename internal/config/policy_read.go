package config

import (
	"encoding/json"
	"fmt"
)

// ReadPolicy takes back from the text of Policy what describing past calls needs: the
// agents' names, the tools' amounts, the teams of both, and the rules' tools and conditions. It cannot be run.
func ReadPolicy(text json.RawMessage) (*Config, error) {
	var p policy
	if err := json.Unmarshal(text, &p); err != nil {
		return nil, fmt.Errorf("read a version of the rules: %w", err)
	}
	c := &Config{Tools: map[string]Tool{}, Agents: map[string]Agent{}}
	for _, r := range p.Rules {
		c.Rules = append(c.Rules, Rule{Name: r.Name, Tools: r.Tools, When: r.When})
	}
	for name, t := range p.Tools {
		c.Tools[name] = Tool{Amount: t.Amount.read(), Team: t.Team}
	}
	for name, a := range p.Agents {
		c.Agents[name] = Agent{Team: a.Team}
	}
	return c, nil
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
