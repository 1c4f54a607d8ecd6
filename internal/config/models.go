package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"go.yaml.in/yaml/v4"
)

// leastContext catches a window that was written in thousands.
const leastContext = 512

func readProvider(_ string, v value) Provider {
	o := v.object()
	defer o.close()
	kind, base := o.get("kind"), o.get("base_url")
	if !base.set() {
		kind.required("openai, openai-compatible, anthropic or gemini")
	}
	return Provider{
		Kind:    ProviderKind(kind.choice(string(OpenAICompatible), string(OpenAI), string(OpenAICompatible), string(Anthropic), string(Gemini))),
		BaseURL: base.url(),
		APIKey:  o.get("api_key").headerValue(),
		Headers: o.get("headers").headers(),
		Timeout: o.get("timeout").duration(2 * time.Minute),
		Prices:  table(o.get("prices"), readPrice),
	}
}

func readPrice(v value) Price {
	o := v.object()
	defer o.close()
	input := o.get("input").required("the price of a million input tokens").decimal()
	orInput := func(v value) decimal.Decimal {
		if v.set() {
			return v.decimal()
		}
		return input
	}
	return Price{
		Input:       input,
		Output:      o.get("output").required("the price of a million output tokens").decimal(),
		CachedInput: orInput(o.get("cached_input")),
		CacheWrite:  orInput(o.get("cache_write")),
	}
}

func readBudget(v value) Budget {
	o := v.filled("to set no budget").object()
	defer o.close()
	return Budget{
		Daily:             optional(o.get("daily").filled("to set no limit"), value.decimal),
		DailyPerRequester: optional(o.get("daily_per_requester").filled("to set no limit"), value.decimal),
	}
}

// readModels gives each of an agent's models the agent's settings, under its own.
func (c *Config) readModels(agent *object) []Model {
	models := agent.get("models")
	shared := readModelSettings(agent, Model{})
	return list(models, func(v value) Model {
		if !v.is(yaml.MappingNode) {
			return c.nameModel(v, shared)
		}
		o := v.object()
		defer o.close()
		return c.nameModel(o.get("model").required("its name, as provider/model"), readModelSettings(o, shared))
	})
}

func readModelSettings(o *object, shared Model) Model {
	m := Model{Options: map[string]json.RawMessage{}, ContextTokens: o.get("context_tokens").integer(shared.ContextTokens, leastContext)}
	maps.Copy(m.Options, shared.Options)
	maps.Copy(m.Options, table(o.get("options"), value.json))
	return m
}

func (c *Config) nameModel(v value, m Model) Model {
	written := v.word()
	m.Provider, m.Name, _ = strings.Cut(written, "/")
	provider, known := c.Providers[m.Provider]
	if m.Name == "" {
		v.fail("write %q as provider/model", written)
	} else if !known {
		v.fail("%q names an unknown provider; %s", written, Suggest(m.Provider, keys(c.Providers)))
	}
	if price, ok := provider.Prices[m.Name]; ok {
		m.Price = &price
	}
	return m
}

func (r *reader) checkBudget(at string, a Agent) {
	if a.Budget == (Budget{}) {
		return
	}
	if len(a.Models) == 0 {
		r.fail(at+".budget", "does nothing for an agent without models; remove it")
	}
	for i, m := range a.Models {
		if m.Price == nil {
			r.fail(index(at+".models", i), "the agent has a budget, so %q needs a price under providers.%s.prices", m.Name, m.Provider)
		}
	}
}

// Priced reports whether the agent has models, and each has a price.
func (a Agent) Priced() bool {
	return len(a.Models) > 0 && !slices.ContainsFunc(a.Models, func(m Model) bool { return m.Price == nil })
}
