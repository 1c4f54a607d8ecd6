package inbox

import (
	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

// correctCall stays on the call: it was looked up, not taken from a list.
func (h Pages) correctCall(c *app.Context) error {
	call, err := h.Engine.Correct(c.Ctx(), c.Actor, c.Param("id"), postedFinding(c))
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.refuseCorrection(c, status, refusal)
	} else if err != nil {
		return err
	}
	return c.Done(placeOf(c).url(view.CallPath(call.ID)), "Corrected to "+string(call.Outcome)+". Nothing was sent to the tool.")
}

// refuseCorrection shows the form again, open and with what was typed.
func (h Pages) refuseCorrection(c *app.Context, status int, refusal *approval.Error) error {
	v, in, err := h.openCall(c)
	if err != nil {
		return err
	}
	form := v.Call.Correction
	// After a colleague's correction the form would offer the opposite, under the same words.
	if form == nil || string(form.Outcome) != c.Posted("outcome") {
		return h.showCall(c, status, refusal)
	}
	form.Open, form.Error = true, errorElsewhere(refusal)
	form.Reason.Value, form.Reason.Error = c.Posted("reason"), errorAt(refusal, "reason")
	form.Note.Value, form.Note.Error = c.Posted("note"), errorAt(refusal, "note")
	form.Reason.Autofocus, v.Actions.Words = true, readerOf(c).wordsFor(in, nil, nil)
	return h.renderBesideList(c, status, v.Call.CallRow, v)
}

// correctionOf returns the form that turns a call's outcome round, or nil if the reader cannot.
func (r reader) correctionOf(in inbox.Inspection) *templates.CorrectionView {
	if !in.CanCorrect {
		return nil
	}
	v := &templates.CorrectionView{
		URL: r.url(view.CallPath(in.Call.ID) + "/correct"), Outcome: approval.Failed,
		Reason: templates.Input{ID: "correction-reason", Name: "reason", Label: "How do you know? (the requester sees it)", Required: true},
		Note:   templates.Input{ID: "correction-note", Name: "note", Label: noteLabel},
	}
	if in.Call.Outcome == approval.Failed {
		v.Outcome = approval.Succeeded
	}
	draft := r.draftKey(in.Call, "correct to "+string(v.Outcome)) // words for one outcome must not be offered for the other
	v.Reason.Draft, v.Note.Draft = draft+" reason", draft+" note"
	return v
}
