package config

import (
	"cmp"
	"encoding/hex"
	"encoding/json"

	"golang.org/x/crypto/argon2"

	"countersign/internal/approval"
)

// Policy returns what governs verdicts and authority, as JSON for the log. Files
// that differ only in layout, comments, addresses or credentials give the same bytes.
func (c *Config) Policy() json.RawMessage {
	p := policy{Rules: []rulePolicy{}, Roles: map[string]rolePolicy{}, Tools: map[string]toolPolicy{}, Agents: map[string]agentPolicy{}}
	for _, rule := range c.Rules {
		p.Rules = append(p.Rules, c.rulePolicy(rule))
	}
	for name, role := range c.Roles {
		p.Roles[name] = role.policy()
	}
	for name, t := range c.Tools {
		p.Tools[name] = c.toolPolicy(t)
	}
	for name, a := range c.Agents {
		p.Agents[name] = agentPolicy{a.Tools, SpellDuration(a.Approvals.TTL), c.conceal(a.Team)}
	}
	if c.OIDC != nil {
		p.Groups = c.OIDC.Roles
	}
	text, _ := approval.Marshal(p) // strings, integers and booleans always encode
	return text
}

// The policy has types of its own, so that a field added to Config never reaches the log by accident.
type policy struct {
	Rules  []rulePolicy           `json:"rules"`
	Roles  map[string]rolePolicy  `json:"roles"`
	Tools  map[string]toolPolicy  `json:"tools"`
	Agents map[string]agentPolicy `json:"agents"`
	Groups map[string][]string    `json:"oidc_roles,omitempty"`
}

type rulePolicy struct {
	Name      string          `json:"name"`
	Tools     []string        `json:"tools"`
	Agents    []string        `json:"agents,omitempty"`
	When      string          `json:"when,omitempty"`
	Total     *totalPolicy    `json:"total,omitempty"`
	Then      string          `json:"then"`
	Reason    string          `json:"reason,omitempty"`
	Reviewers []string        `json:"reviewers,omitempty"`
	Approvals int             `json:"approvals,omitempty"`
	TTL       string          `json:"ttl,omitempty"`
	Escalate  *escalatePolicy `json:"escalate,omitempty"`
	Standing  *standingPolicy `json:"standing,omitempty"`
	PageOnly  bool            `json:"page_only,omitempty"`
}

type escalatePolicy struct {
	After string   `json:"after"`
	To    []string `json:"to"`
}

type standingPolicy struct {
	Per string `json:"per"`
	Max string `json:"max"`
}

type totalPolicy struct {
	Per    string `json:"per"`
	Within string `json:"within"`
}

type rolePolicy struct {
	Inherits     []string      `json:"inherits,omitempty"`
	Use          []string      `json:"use,omitempty"`
	Approve      []grantPolicy `json:"approve,omitempty"`
	ActForOthers bool          `json:"act_for_others,omitempty"`
	Audit        bool          `json:"audit,omitempty"`
	Admin        bool          `json:"admin,omitempty"`
	DelegateTo   []string      `json:"delegate_to,omitempty"`
}

type grantPolicy struct {
	Tools  []string               `json:"tools"`
	Agents []string               `json:"agents,omitempty"`
	UpTo   string                 `json:"up_to,omitempty"`
	UpToIn map[string]json.Number `json:"up_to_in,omitempty"`
	Teams  []string               `json:"teams,omitempty"`
}

type toolPolicy struct {
	Amount     *amountPolicy `json:"amount,omitempty"`
	Editable   []string      `json:"editable,omitempty"`
	Facts      bool          `json:"facts,omitempty"`
	Idempotent bool          `json:"idempotent,omitempty"`
	External   bool          `json:"external,omitempty"`
	Refresh    bool          `json:"refresh,omitempty"`
	Unknown    string        `json:"unknown,omitempty"`
	Failed     string        `json:"failed,omitempty"`
	Accepted   string        `json:"accepted,omitempty"`
	Team       string        `json:"team,omitempty"`
}

type amountPolicy struct {
	Argument   string           `json:"argument"`
	Currency   string           `json:"currency,omitempty"`
	MinorUnits bool             `json:"minor_units,omitempty"`
	Decimals   map[string]int32 `json:"decimals,omitempty"`
}

type agentPolicy struct {
	Tools []string `json:"tools,omitempty"`
	TTL   string   `json:"ttl"`
	Team  string   `json:"team,omitempty"`
}

func (c *Config) rulePolicy(r Rule) rulePolicy {
	p := rulePolicy{
		Name: r.Name, Tools: r.Tools, Agents: r.Agents, When: c.conceal(r.When),
		Then: r.Then, Reason: c.conceal(r.Reason), Reviewers: r.Reviewers, TTL: SpellDuration(r.TTL), PageOnly: r.PageOnly,
	}
	if r.Then == "review" {
		p.Approvals = r.Approvals
	}
	if r.Total != nil {
		p.Total = &totalPolicy{c.conceal(r.Total.Per), SpellDuration(r.Total.Within)}
	}
	if r.Escalate != nil {
		p.Escalate = &escalatePolicy{SpellDuration(r.Escalate.After), r.Escalate.To}
	}
	if r.Standing != nil {
		p.Standing = &standingPolicy{c.conceal(r.Standing.Per), SpellDuration(r.Standing.Max)}
	}
	return p
}

func (c *Config) toolPolicy(t Tool) toolPolicy {
	p := toolPolicy{Editable: t.Editable, Idempotent: t.Idempotent, External: t.External, Team: c.conceal(t.Team)}
	if a := t.Amount; a != nil {
		p.Amount = &amountPolicy{a.Argument, cmp.Or(a.Currency, c.conceal(a.Template)), a.MinorUnits, a.Decimals}
	}
	if t.Facts != nil {
		p.Facts, p.Refresh = true, t.Facts.Refresh
	}
	if t.HTTP != nil {
		o := t.HTTP.Outcome
		p.Unknown, p.Failed, p.Accepted = c.conceal(o.Unknown), c.conceal(o.Failed), c.conceal(o.Accepted)
	}
	return p
}

func (r Role) policy() rolePolicy {
	p := rolePolicy{Inherits: r.Inherits, Use: r.Use, ActForOthers: r.ActForOthers, Audit: r.Audit, Admin: r.Admin, DelegateTo: r.DelegateTo}
	for _, g := range r.Approve {
		p.Approve = append(p.Approve, grantPolicy{g.Tools, g.Agents, string(g.UpTo), g.UpToIn, g.Teams})
	}
	return p
}

// RuleVersion changes with the rule, and with what an amount of the tool means. It is stored and never shown.
func (c *Config) RuleVersion(r Rule, tool string) string {
	plain := &Config{} // it has no variables to conceal, which is slow
	text, _ := approval.Marshal(struct {
		Rule   rulePolicy
		Amount *amountPolicy
	}{plain.rulePolicy(r), plain.toolPolicy(c.Tools[tool]).Amount})
	return approval.Hash(string(text))
}

// conceal keeps a variable's value out of the log, since it may be a secret,
// and adds a digest, since changing it changes the rule. The digest is a slow
// one because whoever reads the log could try guesses against it.
func (c *Config) conceal(text string) string {
	written := c.Written(text)
	if written == text {
		return text
	}
	digest := argon2.IDKey([]byte(text), []byte("countersign policy "+written), 2, 19<<10, 1, 16)
	return written + " // expanded: " + hex.EncodeToString(digest)
}
