package approval

import (
	"encoding/json"

	"github.com/shopspring/decimal"
)

// Amount is a JSON number in the digits that it came with, in the argument's
// own unit. It is empty where a call has none.
type Amount string

// Decimal returns the exact value, and whether there is one.
func (a Amount) Decimal() (decimal.Decimal, bool) {
	d, err := decimal.NewFromString(string(a))
	return d, err == nil
}

// Countable returns the value if limits and totals can measure it: a missing
// or negative amount is within no limit and adds nothing.
func (a Amount) Countable() (decimal.Decimal, bool) {
	d, ok := a.Decimal()
	if !ok || d.IsNegative() {
		return decimal.Zero, false
	}
	return d, true
}

// MarshalJSON writes a number, or null.
func (a Amount) MarshalJSON() ([]byte, error) {
	if a == "" {
		return []byte("null"), nil
	}
	return []byte(a), nil
}

// UnmarshalJSON reads a number, or null.
func (a *Amount) UnmarshalJSON(data []byte) error {
	var n json.Number
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	*a = Amount(n)
	return nil
}
