package agent

import (
	"github.com/shopspring/decimal"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
)

// priced returns the tokens that the provider reported, with the cost of those and of the estimated ones.
func priced(usage llm.Usage, price *config.Price) approval.Usage {
	used := approval.Usage{InputTokens: usage.Reported.Input, OutputTokens: usage.Reported.Output}
	if price == nil {
		return used
	}
	t := usage.Reported.Plus(usage.Estimated)
	perMillion := decimal.Sum(
		price.Input.Mul(decimal.NewFromInt(max(t.Input-t.CacheRead-t.CacheWrite, 0))),
		price.CachedInput.Mul(decimal.NewFromInt(t.CacheRead)),
		price.CacheWrite.Mul(decimal.NewFromInt(t.CacheWrite)),
		price.Output.Mul(decimal.NewFromInt(t.Output)),
	)
	used.Cost = new(approval.CostOf(perMillion.Shift(-6)))
	return used
}
