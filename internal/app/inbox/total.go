package inbox

import (
	"slices"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/money"
	"countersign/web/templates"
)

func (r reader) totalView(in inbox.Inspection) *templates.TotalView {
	total := in.Call.Total
	if total == nil {
		return nil
	}
	v := &templates.TotalView{
		Amount: money.Of(in.Call).Format(total.Amount), Count: countedInWords(total.Count), Per: total.Value, Since: total.Since,
		Calls: r.callRows(in.InTotal), More: total.Count - 1 - len(in.InTotal), Taken: "asked for",
		Closed: total.Closed, Partial: total.Partial,
	}
	if in.Call.Revision > 1 {
		v.Taken = "last edited"
	}
	otherCurrency := func(c approval.Call) bool { return c.Currency != "" && c.Currency != in.Call.Currency }
	if total.Count > 1 && in.Call.Currency != "" && (in.Call.CurrencyVaries || slices.ContainsFunc(in.InTotal, otherCurrency)) {
		v.Note = "The sum is of the calls in " + in.Call.Currency + ". The count is of all, in any currency."
	}
	return v
}

func countedInWords(calls int) string {
	if calls == 1 {
		return "only this call"
	}
	return "this call and " + approval.Count(calls-1, "other")
}
