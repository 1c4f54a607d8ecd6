package approval

import "github.com/shopspring/decimal"

// Usage is what a model was used for.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	Cost         *Cost `json:"cost"` // nil without a price
}

// Plus returns the sum.
func (u Usage) Plus(more Usage) Usage {
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	if more.Cost != nil {
		u.Cost = new(u.Spent() + *more.Cost)
	}
	return u
}

// Spent returns the cost, and zero without a price.
func (u Usage) Spent() Cost {
	if u.Cost == nil {
		return 0
	}
	return *u.Cost
}

// Cost counts billionths of the currency that prices are given in, so that both databases add it exactly.
type Cost int64

const costDecimals = 9

// CostOf rounds an amount up. Its ceiling leaves room to add many without overflow.
func CostOf(amount decimal.Decimal) Cost {
	return Cost(decimal.Min(amount.Shift(costDecimals).Ceil(), decimal.New(1, 16)).IntPart())
}

// Decimal returns the cost in whole units of the currency.
func (c Cost) Decimal() decimal.Decimal { return decimal.New(int64(c), -costDecimals) }

// Reaches reports whether the cost has used up a budget. Nothing uses up a nil one.
func (c Cost) Reaches(budget *decimal.Decimal) bool {
	return budget != nil && c.Decimal().GreaterThanOrEqual(*budget)
}

// MarshalJSON writes a number in whole units.
func (c Cost) MarshalJSON() ([]byte, error) { return []byte(c.Decimal().String()), nil }

// UnmarshalJSON is the reverse of MarshalJSON.
func (c *Cost) UnmarshalJSON(data []byte) error {
	amount, err := decimal.NewFromString(string(data))
	*c = CostOf(amount)
	return err
}
