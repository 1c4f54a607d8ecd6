package inbox

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/inbox"
	"countersign/internal/money"
	"countersign/web/templates"
)

const day = 24 * time.Hour

// The fields of a standing approval's terms, named as the engine's refusals name them.
const (
	upToField  = "up_to"
	usesField  = "uses"
	lastsField = "for"
)

func isAboutTerms(refusal *approval.Error) bool {
	return refusal != nil && slices.Contains([]string{upToField, usesField, lastsField}, refusal.Field)
}

// typedTerms are those fields as they stand in the form.
type typedTerms struct{ upTo, uses, lasts string }

// termsIn takes the default for each field that the form lacks or leaves empty.
func termsIn(form url.Values, o inbox.Offer) typedTerms {
	typed := func(field, usual string) string { return cmp.Or(strings.TrimSpace(form.Get(field)), usual) }
	return typedTerms{
		upTo:  typed(upToField, money.Of(o.Largest()).Plain(o.UpTo)),
		uses:  typed(usesField, strconv.Itoa(approval.DefaultUses)),
		lasts: typed(lastsField, config.SpellDuration(min(day, o.Longest))),
	}
}

// readTerms returns the standing approval that the terms would make, or what is wrong at which field.
func (r reader) readTerms(t typedTerms, o inbox.Offer) (approval.Standing, *approval.Error) {
	s := o.Standing
	refuse := func(field, format string, args ...any) (approval.Standing, *approval.Error) {
		return s, approval.Errorf(approval.InvalidDecisions, format, args...).At(field)
	}
	if o.UpTo != "" {
		upTo, err := readLimit(money.Of(s.Largest()), t.upTo)
		if err != nil {
			return refuse(upToField, "%s", err)
		}
		if s.UpTo = upTo; !r.policy.Roles.MayGive(r.actor, s) {
			return refuse(upToField, "That is more than you may approve yourself.")
		}
	}
	uses, err := money.Unit{}.Parse(t.uses)
	if err == nil {
		s.Uses, err = strconv.Atoi(string(uses))
	}
	if err != nil || s.Uses < 1 || s.Uses > approval.MaxUses {
		return refuse(usesField, "Type a whole number from 1 to %d.", approval.MaxUses)
	}
	lasts, err := config.ParseDuration(t.lasts)
	if err != nil || lasts == 0 || lasts > o.Longest {
		return refuse(lastsField, "Choose a time of at most %s.", view.Span(o.Longest))
	}
	s.Until = s.GivenAt.Add(lasts)
	return s, nil
}

func readLimit(unit money.Unit, typed string) (approval.Amount, error) {
	amount, err := unit.Parse(typed)
	if err != nil {
		return "", err
	}
	if _, countable := amount.Countable(); !countable {
		return "", approval.Errorf(approval.InvalidDecisions, "Type an amount of zero or more.")
	}
	return amount, unit.CheckWhole(amount)
}

func lengthOf(s approval.Standing) time.Duration { return s.Until.Sub(s.GivenAt) }

// termsMark stands for what a page said that a standing approval would let through.
func termsMark(s approval.Standing) string {
	return approval.Hash(s.Key, string(s.UpTo), strconv.Itoa(s.Uses), lengthOf(s).String())
}

func (r reader) termsInWords(s approval.Standing) templates.Terms {
	t := templates.Terms{
		Calls: approval.Count(s.Uses, "later call"), Tool: r.policy.ToolTitle(s.Tool), Requester: s.Requester, Via: s.Via, Until: s.Until,
		Per: cmp.Or(view.PerNoun(s.Per), s.Per+" ="), Value: s.Value,
	}
	if s.Value == s.Requester && t.Per == "requester" {
		t.Per, t.Value = "", ""
	}
	if each, ok := s.UpTo.Countable(); ok {
		unit := money.Of(s.Largest())
		t.UpTo, t.Most = unit.Format(s.UpTo), unit.Format(approval.Amount(each.Mul(decimal.NewFromInt(int64(s.Uses))).String()))
	}
	return t
}

// spanOptions offers the usual lengths below the longest, and that.
func spanOptions(longest time.Duration) (options []templates.Option) {
	usual := []time.Duration{15 * time.Minute, time.Hour, 4 * time.Hour, 8 * time.Hour, day, 3 * day, 7 * day, 30 * day}
	for _, span := range append(slices.DeleteFunc(usual, func(d time.Duration) bool { return d >= longest }), longest) {
		options = append(options, templates.Option{Value: config.SpellDuration(span), Label: view.Span(span)})
	}
	return options
}
