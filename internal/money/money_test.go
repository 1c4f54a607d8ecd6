package money_test

import (
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/money"
)

var (
	plain = money.Unit{}
	euros = money.Unit{Currency: "EUR"}
	cents = money.Unit{Currency: "EUR", MinorUnits: true}
	yen   = money.Unit{Currency: "JPY", MinorUnits: true}
	fils  = money.Unit{Currency: "KWD", MinorUnits: true}
)

func TestAmountsAreWrittenWithoutLosingDigits(t *testing.T) {
	for _, c := range []struct {
		unit          money.Unit
		amount        approval.Amount
		format, plain string
	}{
		{euros, "1800", "1,800.00 EUR", "1800.00"},
		{euros, "-123456.5", "-123,456.50 EUR", "-123456.50"},
		{euros, "0.00001", "0.00001 EUR", "0.00001"},
		{euros, "1.805", "1.805 EUR", "1.8050"},
		{euros, "1e3", "1,000.00 EUR", "1000.00"},
		{euros, "9007199254740993", "9,007,199,254,740,993.00 EUR", "9007199254740993.00"},
		{euros, "1e999999999", "1e999999999", "1e999999999"},
		{euros, "", "", ""},
		{cents, "45000", "450.00 EUR", "450.00"},
		{cents, "5", "0.05 EUR", "0.05"},
		{yen, "1800", "1,800 JPY", "1800"},
		{fils, "1800", "1.800 KWD", "1.800"},
		{money.Unit{Currency: "IDR", MinorUnits: true}, "150000", "1,500.00 IDR", "1500.00"},
		{plain, "12500.10", "12500.10", "12500.10"},
	} {
		assert.Equal(t, c.format, c.unit.Format(c.amount))
		assert.Equal(t, c.plain, c.unit.Plain(c.amount))
	}
	assert.Equal(t, cents, money.Of(approval.Call{Currency: "EUR", MinorUnits: true}))
}

func TestAmountsAreReadAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		unit  money.Unit
		want  approval.Amount
		typed []string
	}{
		{euros, "1800", []string{
			"1800", " 1800\r\n", "1 800", "1\u00a0800", "1\u202f800,00", "1,800.00", "1.800,00", "1'800", "1’800.00", "€1800",
			"1800 €", "EUR 1800", "1800eur", "+1800", "1800.", "01800", "１８００", "\ufeff1800\u200e", "1.8e3", "1800.000",
		}},
		{euros, "1800.5", []string{"1800,5", "1800.50", "1 800,50 €"}},
		{euros, "1800000", []string{"1,800,000", "1.800.000", "18,00,000"}},
		{euros, "0.5", []string{".5", ",5", "0,500"}},
		{euros, "-5", []string{"-5", "−5", "-€5", "€-5", "EUR -5"}},
		{cents, "45000", []string{"450", "450.00", "450,0"}},
		{cents, "1999", []string{"19.99"}},
		{yen, "1800", []string{"1,800", "¥1800", "￥1,800", "1800.00"}},
		{fils, "1800", []string{"1.800", "1,8", "1.8 KWD"}},
		{money.Unit{Currency: "USD"}, "5", []string{"$5", "US$ 5"}},
		{plain, "9007199254740993", []string{"9007199254740993"}},
	} {
		for _, typed := range c.typed {
			got, err := c.unit.Parse(typed)
			assert.NoError(t, err, typed)
			assert.Equal(t, c.want, got, typed)
		}
	}
}

func TestDoubtfulAmountsAreRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct {
		unit  money.Unit
		want  string
		typed []string
	}{
		{euros, "could mean 1800 or 1.8.", []string{"1,800", "1.800", "€ 1,800"}},
		{fils, "could mean 1800 or 1.8.", []string{"1,800"}},
		{yen, "could mean 1000 or 1.", []string{"1.000"}},
		{plain, "could mean 3141 or 3.1410.", []string{"3.141", "3,141"}},
		{cents, "at most 2 decimals", []string{"0.005", "1800.505"}},
		{yen, "no decimals", []string{"10.5"}},
		{euros, "Type an amount in EUR, such as 1800.00.", []string{
			"", "abc", ".", "$5", "5 USD", "1.8k", "18 00", "1,80,0", "1.800.00", "1,800.000,5", "1 800.000,5", "--5", "5-", "(5)", "10²", "NaN", "0x10", "1e9999", "1,5 000",
		}},
		{plain, "Type a number", []string{"5 EUR", "5%"}},
		{plain, "too long", []string{strings.Repeat("9", 10_000)}},
	} {
		for _, typed := range c.typed {
			_, err := c.unit.Parse(typed)
			assert.ErrorContains(t, err, c.want, typed)
			assert.Equal(t, approval.InvalidArguments, approval.CodeOf(err), typed)
		}
	}
}

func TestAPrefilledAmountIsReadBackUnchanged(t *testing.T) {
	for _, unit := range []money.Unit{plain, euros, cents, yen, fils, {Currency: "JPY"}, {Currency: "KWD"}, {Currency: "CLF", MinorUnits: true}} {
		for _, digits := range []int64{0, 1, -1, 18, 1805, -1805, 18050, 999999, 1234567, 9007199254740993} {
			for exponent := int32(-6); exponent <= 6; exponent++ {
				if unit.MinorUnits && exponent < 0 {
					continue
				}
				amount := approval.Amount(decimal.New(digits, exponent).String())
				got, err := unit.Parse(unit.Plain(amount))
				require.NoError(t, err, "%v %s", unit, amount)
				require.Equal(t, amount, got, unit)
			}
		}
	}
}
