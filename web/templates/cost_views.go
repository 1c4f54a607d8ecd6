package templates

import (
	"github.com/shopspring/decimal"

	"countersign/internal/approval"
)

// CostRow is what one agent's models cost on one day.
type CostRow struct {
	Day    string
	Agent  string
	Cost   approval.Cost
	Budget *decimal.Decimal // only on today's row
}

// costText rounds up to cents, or to four decimals for an amount that cents would hide.
func costText(amount decimal.Decimal) string {
	places := int32(2)
	if amount.LessThan(decimal.NewFromInt(1)) && !amount.Shift(places).IsInteger() {
		places = 4
	}
	return amount.RoundCeil(places).StringFixed(places)
}
