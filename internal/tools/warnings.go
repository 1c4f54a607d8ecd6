package tools

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
)

var partTemplate = regexp.MustCompile(`\{\{.*\b(args|facts|requester|call)\b.*\}\}`)

// Warnings finds settings that do not do what they seem to.
func (c *Catalog) Warnings() config.Problems {
	warnings := slices.Clone(c.warnings)
	for _, name := range slices.Sorted(maps.Keys(c.entries)) {
		tool := c.entries[name]
		warn := func(key, format string, args ...any) {
			warnings = append(warnings, c.cfg.Problem("tools."+name+"."+key, format, args...))
		}
		for _, u := range c.cfg.Tools[name].URLs() {
			for _, placeholder := range config.Placeholders(u.URL) {
				if config.LooksTrusted(placeholder) {
					warn(u.Key, "{%s} is an argument of that name, which the caller fills in; write {{ %s }}", placeholder, placeholder)
				}
			}
		}
		if tool.currency != nil && tool.currency.expression.Uses("args") {
			warn("amount.currency", "reads args, which the model chooses, and with it the limits that apply; read the currency from facts, unless the request sends it")
		}
		for _, key := range headersWithTemplates(c.cfg.Tools[name]) {
			warn(key, "is sent as it is written, since headers take no templates; the requester is in Countersign-Requester")
		}
		if e := tool.endpoint; e != nil {
			for _, key := range append(e.sent.query.partTemplates("http.query"), e.sent.body.partTemplates("http.body")...) {
				warn(key, `is sent as it is written, since a template must be the whole text; join the parts inside one, as "{{ 'Order ' + args.order }}"`)
			}
		}
	}
	return append(warnings, c.teamsWithoutFacts()...)
}

// teamsWithoutFacts finds the tools whose calls get no team, because their agent's is read from facts.
func (c *Catalog) teamsWithoutFacts() (warnings config.Problems) {
	for agent, t := range c.teams {
		if t == nil || t.template == nil || !t.template.expression.Uses("facts") {
			continue
		}
		var names []string
		for _, tool := range c.ForAgent(agent) {
			if entry := c.cfg.Tools[tool.Name]; entry.Facts == nil && entry.Team == "" && c.TeamOf(approval.Call{Agent: agent, Tool: tool.Name, Arguments: "{}"}) == "" {
				names = append(names, tool.Name)
			}
		}
		if names != nil {
			warnings = append(warnings, c.cfg.Problem("agents."+agent+".team",
				"reads facts, but there are none for %s, so those calls have no team; set facts or team on the tool", strings.Join(names, ", ")))
		}
	}
	return warnings.Sorted()
}

func headersWithTemplates(entry config.Tool) (keys []string) {
	add := func(section string, headers map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			if partTemplate.MatchString(headers[name]) {
				keys = append(keys, section+".headers."+name)
			}
		}
	}
	if entry.HTTP != nil {
		add("http", entry.HTTP.Headers)
	}
	if entry.Facts != nil {
		add("facts", entry.Facts.Headers)
	}
	return keys
}

// partTemplates returns the keys of the constants that seem to have a template in them.
func (s *shape) partTemplates(key string) (keys []string) {
	switch {
	case s == nil:
		return nil
	case partTemplate.Match(s.constant):
		return []string{key}
	}
	for _, m := range s.members {
		keys = append(keys, m.partTemplates(key+"."+m.name)...)
	}
	return keys
}
