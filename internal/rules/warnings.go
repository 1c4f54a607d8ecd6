package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Warnings finds rules that cannot do what they seem to, and globs that match
// nothing. Known names the tools that MCP servers have listed. Rules that do not
// compile get no warnings: New reports them.
func Warnings(cfg *config.Config, known []string) config.Problems {
	c := checker{cfg: cfg, tools: cfg.ToolNames(known), agents: slices.Sorted(maps.Keys(cfg.Agents))}
	if len(c.agents) == 0 {
		c.warn("agents", "there are none, so no call can be made; add one")
	}
	for _, agent := range c.agents {
		c.warnings = append(c.warnings, cfg.Unmatched("agents."+agent+".tools", cfg.Agents[agent].Tools, c.tools)...)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		if !slices.Contains(c.tools.Names, name) {
			c.warn("tools."+name, "its MCP server has no such tool; %s", config.Suggest(name, c.tools.Names))
		}
	}
	if set, err := New(cfg); err == nil {
		for i, r := range set.rules {
			path := fmt.Sprintf("rules.%d", i)
			c.warnings = append(c.warnings, cfg.Unmatched(path+".tools", r.Tools, c.tools)...)
			c.warnings = append(c.warnings, cfg.UnmatchedAgents(path+".agents", r.Agents)...)
			c.reachable(path, r, set.rules[:i])
			c.readable(path, r)
			c.mindsCurrency(path, r)
			c.escalatesInTime(path, r)
			if r.Standing != nil && r.Approvals > 1 {
				c.warn(path+".standing", "rule %q needs %d approvals, so it can have no standing approval; remove one of the two", r.Name, r.Approvals)
			}
		}
	}
	return c.warnings.Sorted()
}

type checker struct {
	cfg      *config.Config
	tools    config.ToolNames
	agents   []string
	warnings config.Problems
}

func (c *checker) warn(path, format string, args ...any) {
	c.warnings = append(c.warnings, c.cfg.Problem(path, format, args...))
}

// toolsOf returns the known tools that the rule covers.
func (c *checker) toolsOf(r rule) []string {
	return slices.DeleteFunc(slices.Clone(c.tools.Names), func(tool string) bool { return !approval.MatchAny(r.Tools, tool) })
}

// reachable warns if no call can get as far as the rule and match it.
func (c *checker) reachable(path string, r rule, earlier []rule) {
	if value, constant := r.constant(); constant && !value {
		c.warn(path+".when", "rule %q can never match: its condition is always false", r.Name)
		return
	}
	tools := c.toolsOf(r)
	for _, glob := range r.Tools {
		if c.tools.Open(glob) {
			// The glob stands for the tools that nobody has listed. No ? of an earlier rule can take its *.
			tools = append(tools, strings.ReplaceAll(glob, "*", strings.Repeat("*", approval.MaxName)))
		}
	}
	var shadows []string
	for _, tool := range tools {
		for _, agent := range c.agents {
			if !r.covers(agent, tool) || !c.mayHave(agent, tool) {
				continue
			}
			i := slices.IndexFunc(earlier, func(e rule) bool { return e.covers(agent, tool) && e.precludes(r) })
			if i < 0 {
				return
			}
			if name := fmt.Sprintf("%q", earlier[i].Name); !slices.Contains(shadows, name) {
				shadows = append(shadows, name)
			}
		}
	}
	if shadows != nil {
		c.warn(path, "rule %q can never match: its calls are all taken first by %s; move it up", r.Name, strings.Join(shadows, " and "))
	} else if len(tools) > 0 && len(c.agents) > 0 {
		c.warn(path, "rule %q can never match: no agent that it covers has any of its tools", r.Name)
	}
}

func (c *checker) mayHave(agent, tool string) bool {
	globs := c.cfg.Agents[agent].Tools
	if strings.ContainsAny(tool, "*?") {
		return slices.ContainsFunc(globs, c.tools.Open)
	}
	return approval.MatchAny(globs, tool)
}

// readable warns if the rule reads what one of its tools never has.
func (c *checker) readable(path string, r rule) {
	tools := c.toolsOf(r)
	if len(tools) == 0 || slices.ContainsFunc(r.Tools, c.tools.Open) {
		return
	}
	none := func(has func(config.Tool) bool) bool {
		return !slices.ContainsFunc(tools, func(name string) bool { return has(c.cfg.Tools[name]) })
	}
	if (r.when.Uses("facts") || r.per.Uses("facts") || r.standingPer.Uses("facts")) && none(func(t config.Tool) bool { return t.Facts != nil }) {
		c.warn(path, "rule %q reads facts, but none of its tools has any; set facts on the tool", r.Name)
	}
	if r.when.Uses("total") && none(func(t config.Tool) bool { return t.Amount != nil }) {
		c.warn(path, "rule %q reads total, but none of its tools has an amount; set amount on the tool, or use count", r.Name)
	}
	if (r.when.Uses("amount") || r.standingPer.Uses("amount")) && none(func(t config.Tool) bool { return t.Amount != nil }) {
		c.warn(path, "rule %q reads amount, but none of its tools has one; set amount on the tool", r.Name)
	}
	for _, name := range r.arguments() {
		if none(func(t config.Tool) bool { return t.Properties() == nil || slices.Contains(t.Properties(), name) }) {
			c.warn(path, "rule %q reads args.%s, which none of its tools declares; %s", r.Name, name, config.Suggest(name, c.cfg.Tools[tools[0]].Properties()))
		}
	}
}

// mindsCurrency warns if the rule would hold yen and euros against one number.
func (c *checker) mindsCurrency(path string, r rule) {
	if r.when.Uses("currency") || !r.when.HasNumber() {
		return
	}
	for _, tool := range c.toolsOf(r) {
		amount := c.cfg.Tools[tool].Amount
		if !amount.Varies() {
			continue
		}
		outermost, _, _ := strings.Cut(amount.Argument, ".")
		if r.when.Uses("amount") || r.when.Uses("total") || slices.Contains(r.when.Fields("args"), outermost) {
			c.warn(path+".when", `rule %q compares an amount of %s, which has several currencies, without reading currency; `+
				`write, say, currency == "EUR" && amount > 2000`, r.Name, tool)
			return
		}
	}
}

// escalatesInTime warns if every call of the rule has expired by the time that it would escalate.
func (c *checker) escalatesInTime(path string, r rule) {
	var longest time.Duration
	for _, agent := range c.agents {
		mayCall := func(tool string) bool { return r.covers(agent, tool) && c.mayHave(agent, tool) }
		if slices.ContainsFunc(slices.Concat(c.tools.Names, r.Tools), mayCall) {
			longest = max(longest, cmp.Or(r.TTL, c.cfg.Agents[agent].Approvals.TTL))
		}
	}
	if r.Escalate != nil && longest > 0 && r.Escalate.After >= longest {
		c.warn(path+".escalate.after", "rule %q escalates after %s, but its calls expire after %s; shorten after, or raise ttl",
			r.Name, config.SpellDuration(r.Escalate.After), config.SpellDuration(longest))
	}
}

// OnlyAbove reports whether the rule surely matches no call of the tool whose amount is within the limit.
func OnlyAbove(r config.Rule, amount config.Amount, limit approval.Amount) bool {
	env, err := NewEnv()
	if err != nil {
		return false
	}
	when, err := env.Compile(r.When, r.When)
	return err == nil && slices.ContainsFunc([]string{"amount", "args." + amount.Argument}, func(name string) bool {
		text := name + " > " + string(limit)
		above, err := env.Compile(text, text)
		return err == nil && when.Implies(above)
	})
}

// constant returns the value of a condition that no call can change.
func (r rule) constant() (value, ok bool) {
	if r.when == nil {
		return true, true
	}
	return r.when.Constant()
}

// precludes reports whether r matches whenever later does. It knows the usual
// slips: no condition, the same one, or a lower threshold first.
func (r rule) precludes(later rule) bool {
	if value, constant := r.constant(); constant {
		return value
	}
	if later.when == nil || r.Total != nil && (later.Total == nil || *r.Total != *later.Total) {
		return false
	}
	return later.when.Implies(r.when)
}

// arguments returns the names of the arguments that the rule reads.
func (r rule) arguments() []string {
	names := slices.Concat(r.when.Fields("args"), r.per.Fields("args"), r.standingPer.Fields("args"))
	slices.Sort(names)
	return slices.Compact(names)
}
