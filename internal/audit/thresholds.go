package audit

import (
	"maps"
	"slices"

	"github.com/shopspring/decimal"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/expr"
	"countersign/internal/money"
	"countersign/internal/rules"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// Band is the amounts of a tool's calls that are just under a threshold.
type Band struct {
	store.Band
	Unit        money.Unit
	AnyCurrency bool // of a tool that has several
	Former      bool // today's rules no longer have it
}

func (b Band) equal(other Band) bool {
	return b.Tool == other.Tool && b.High == other.High && b.Currency == other.Currency && slices.Equal(b.Except, other.Except) && b.Unit.Equal(other.Unit)
}

// Bands returns the top tenth below each number that a rule has compared a tool's
// amount or total with, today's first. Each leaves out the versions that lacked it.
func (v Versions) Bands() ([]Band, error) {
	conditions, err := v.conditions()
	if err != nil {
		return nil, err
	}
	byVersion := map[string][]Band{v.Today.Version: v.bandsUnder(v.Today.Config, conditions)}
	bands := slices.Clone(byVersion[v.Today.Version])
	for _, version := range slices.Sorted(maps.Keys(v.logged)) {
		if version != v.Today.Version {
			byVersion[version] = v.bandsUnder(v.logged[version], conditions)
		}
		for _, band := range byVersion[version] {
			band.Former = true
			bands = withBand(bands, band)
		}
	}
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		for i, band := range bands {
			if !slices.ContainsFunc(byVersion[version], band.equal) {
				bands[i].NotUnder = append(band.NotUnder, version)
			}
		}
	}
	return bands, nil
}

// conditions compiles those of every version, by their text. The log conceals the values of
// environment variables, so a condition that needs one is known only if today's rules share it.
func (v Versions) conditions() (map[string]*expr.Expression, error) {
	env, err := rules.NewEnv()
	if err != nil {
		return nil, err
	}
	compiled := map[string]*expr.Expression{}
	for _, cfg := range append(slices.Collect(maps.Values(v.logged)), v.Today.Config) {
		for _, rule := range cfg.Rules {
			if _, tried := compiled[rule.When]; !tried {
				compiled[rule.When], _ = env.Compile(rule.When, rule.When) // nil if it is empty or concealed
			}
		}
	}
	if concealed := v.logged[v.Today.Version]; concealed != nil {
		for i, rule := range concealed.Rules {
			compiled[rule.When] = compiled[v.Today.Config.Rules[i].When]
		}
	}
	return compiled, nil
}

func (v Versions) bandsUnder(cfg *config.Config, conditions map[string]*expr.Expression) (bands []Band) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		if cfg.Tools[name].Amount == nil {
			continue
		}
		tool := v.Today.WithAmount(name, cfg.Tools[name].Amount).Tools.Settings(name)
		for _, rule := range cfg.Rules {
			if conditions[rule.When] == nil || !approval.MatchAny(rule.Tools, name) {
				continue
			}
			for _, band := range bandsOf(tool, conditions[rule.When]) {
				bands = withBand(bands, band)
			}
		}
	}
	return bands
}

func withBand(bands []Band, band Band) []Band {
	if slices.ContainsFunc(bands, band.equal) {
		return bands
	}
	return append(bands, band)
}

func bandsOf(tool *tools.Tool, condition *expr.Expression) (bands []Band) {
	add := func(currency string, band store.Band) {
		for _, threshold := range condition.Thresholds(tool.AmountPath, currency) {
			band.Tool, band.Low, band.High = tool.Name, approval.Amount(threshold.Mul(decimal.New(9, -1)).String()), approval.Amount(threshold.String())
			if threshold.IsPositive() {
				bands = append(bands, Band{Band: band, Unit: tool.Unit(currency), AnyCurrency: tool.Amount.Varies() && currency == ""})
			}
		}
	}
	if !tool.Amount.Varies() {
		add(tool.Amount.Currency, store.Band{})
		return bands
	}
	named := condition.Currencies()
	for _, currency := range named {
		add(currency, store.Band{Currency: currency})
	}
	add("", store.Band{Except: named})
	return bands
}
