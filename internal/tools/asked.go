package tools

import (
	"slices"

	"countersign/internal/approval"
)

// Asked returns an edited call with the arguments, amount and unit that it was proposed with.
// The facts of that time are gone, so it has no currency if the edit may have led to others.
func (t *Tool) Asked(c approval.Call) approval.Call {
	if c.Arguments == c.OriginalArguments {
		return c
	}
	asked := c
	asked.Arguments, asked.Amount, asked.Request = c.OriginalArguments, t.AmountOf(c.OriginalArguments), nil
	if !c.CurrencyVaries || t.currency != nil && !t.editReachesCurrency(c) {
		return asked
	}
	asked.Currency, asked.MinorUnits, asked.Decimals = "", false, nil
	if t.currency != nil && t.currencyFollowsFrom(c) {
		if exact, err := t.withAmount(asked); err == nil {
			return exact
		}
	}
	return asked
}

// currencyFollowsFrom is false where it takes facts, or a profile that the call's reader may not have been shown.
func (t *Tool) currencyFollowsFrom(c approval.Call) bool {
	e := t.currency.expression
	return !e.Uses("facts") && (c.Profile != nil || !e.ReadsProfile())
}

// editReachesCurrency reports whether the currency, or the facts that give it, depend on an edited argument.
func (t *Tool) editReachesCurrency(c approval.Call) bool {
	before, after := c.OriginalArguments.Fields(), c.Arguments.Fields()
	was, is, isRead := approval.ByName(before), approval.ByName(after), t.argumentsBehind(t.currency)
	return slices.ContainsFunc(append(before, after...), func(f approval.Field) bool {
		return approval.Canonical(was[f.Name]) != approval.Canonical(is[f.Name]) && isRead(f.Name)
	})
}
