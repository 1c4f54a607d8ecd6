package inbox

import (
	"cmp"
	"net/http"
	"net/url"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

// The actions of the offer's buttons.
const (
	approveStanding = "approve-standing"
	checkStanding   = "check-standing"
)

// approveStanding approves a call and gives a standing approval, only on the very terms that the page put into words.
func (h Pages) approveStanding(c *app.Context) error {
	r, review := readerOf(c), postedDecision(c, approval.Approve)
	review.Standing = &engine.NewStanding{} // the engine refuses this, and knows best why there is no offer
	in, err := h.Inbox.Inspect(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil && approval.CodeOf(err) != approval.NotFound {
		return err
	}
	if in.Offer != nil {
		s, refusal := r.readTerms(termsIn(c.Request().PostForm, *in.Offer), *in.Offer)
		if refusal != nil {
			return h.showCall(c, http.StatusUnprocessableEntity, refusal)
		}
		if c.Posted("shown") != termsMark(s) {
			return h.showCall(c, http.StatusOK, nil)
		}
		review.Standing = &engine.NewStanding{For: config.SpellDuration(lengthOf(s)), UpTo: s.UpTo, Uses: &s.Uses}
	}
	return h.changeCall(c, h.showCall, func() (approval.Call, error) {
		call, err := h.decide(c, review)
		if err != nil {
			return call, err
		}
		return call, c.Flash(templates.Good, "Approved, and the same for up to "+approval.Count(*review.Standing.Uses, "later call")+". You can revoke that under Standing approvals.")
	})
}

// standingTerms puts terms into words while they are typed.
func (h Pages) standingTerms(c *app.Context) error {
	in, err := h.Inbox.Inspect(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil {
		return err
	}
	if in.Offer == nil {
		return approval.Errorf(approval.Forbidden, "You cannot give a standing approval with this call.")
	}
	terms, refusal := readerOf(c).offerTerms(termsIn(c.QueryParams(), *in.Offer), *in.Offer)
	if refusal != nil {
		terms.Problem = templates.Message{Tone: templates.Warn, Text: refusal.Message}
	}
	return c.Part(http.StatusOK, templates.OfferParts(terms))
}

func (r reader) offerTerms(typed typedTerms, o inbox.Offer) (templates.OfferTerms, *approval.Error) {
	v := templates.OfferTerms{Same: "calls like this"}
	if noun := view.PerNoun(o.Per); noun != "" {
		v.Same = "this " + noun
	}
	s, refusal := r.readTerms(typed, o)
	if refusal == nil {
		v.Terms, v.Lasts, v.Shown = r.termsInWords(s), view.Span(lengthOf(s)), termsMark(s)
	}
	return v, refusal
}

// offerView returns the form that gives a standing approval, with what was typed and why that was refused, or nil if there is no offer.
func (r reader) offerView(in inbox.Inspection, form url.Values, refusal *approval.Error) *templates.OfferView {
	if in.Offer == nil {
		return nil
	}
	o, path, action := *in.Offer, view.CallPath(in.Call.ID), form.Get("action")
	typed := termsIn(form, o)
	terms, wrong := r.offerTerms(typed, o)
	if isAboutTerms(refusal) {
		wrong = refusal
	}
	field := func(name, label, value string) templates.Input {
		problem := errorAt(wrong, name)
		return templates.Input{
			ID: "standing-" + name, Name: name, Label: label, Value: value, Error: problem, Autofocus: problem != "",
			Autocomplete: "off", Draft: r.draftKey(in.Call, name),
		}
	}
	v := &templates.OfferView{
		URL: r.url(path + "/decision"), TermsURL: path + "/standing-terms", Terms: terms, Approve: "Approve this and later calls",
		Open: action == approveStanding || action == checkStanding,
		Uses: field(usesField, "Number of uses", typed.uses), Lasts: field(lastsField, "For the next", typed.lasts), Spans: spanOptions(o.Longest),
	}
	if o.UpTo != "" {
		v.UpTo = field(upToField, "Each up to ("+cmp.Or(o.Currency, "its own unit")+")", typed.upTo)
	}
	switch {
	case action != approveStanding:
	case wrong != nil:
		v.Terms.Problem = templates.Message{Tone: templates.Bad, Text: "Nothing was approved."}
	case refusal == nil:
		v.Terms.Problem = templates.Message{Tone: templates.Info, Text: "Nothing is approved yet. Read what your terms come to, then approve."}
	}
	return v
}
