package inbox

import (
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/money"
)

// followCurrency has the amount read in the currency that the other fields lead to.
// What is wrong with those is left for the preview to say.
func (h Pages) followCurrency(c *app.Context, e editing) error {
	if !e.Call.CurrencyVaries {
		return nil
	}
	others, _ := e.form.Read(e.form.WithoutAmount(c.Request().PostForm))
	edited, err := h.preview(c, e, others)
	if err == nil {
		e.form.CountIn(money.Of(edited))
	} else if approval.CodeOf(err) == "" {
		return err
	}
	return nil
}

// preview returns the call as the edit would leave it, or finds early what the engine would refuse.
func (h Pages) preview(c *app.Context, e editing, args approval.Arguments) (approval.Call, error) {
	if args.Canonical() == e.Call.Arguments.Canonical() {
		return approval.Call{}, approval.Errorf(approval.InvalidArguments, "Nothing has been changed. Change a value, or cancel to decide the request as it is.")
	}
	return h.Inbox.PreviewEdit(c.Ctx(), c.Actor, e.Call.ID, args)
}

// previewMark stands for what a preview showed. Facts can change its currency, request and team.
func previewMark(edited approval.Call) string {
	shown := []string{string(edited.Arguments), edited.Currency}
	if r := edited.Request; r != nil {
		shown = append(shown, r.Method, r.Path, r.Body)
	}
	if edited.Team != "" {
		shown = append(shown, edited.Team)
	}
	return approval.Hash(shown...)
}

// teamChangeInWords says where an edit takes a call, or nothing if that stays in its team.
func teamChangeInWords(before, after approval.Call) string {
	switch {
	case before.Team == after.Team:
		return ""
	case after.Team == "":
		return "This change takes the call out of the team “" + before.Team + "”, and into none."
	case before.Team == "":
		return "This change moves the call to the team “" + after.Team + "”."
	}
	return "This change moves the call from the team “" + before.Team + "” to “" + after.Team + "”."
}
