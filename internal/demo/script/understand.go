package script

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

type intent int

const (
	unclear intent = iota
	wantsNothing
	wantsNews
	wantsOrders
	wantsRefund
	wantsCancellation
	wantsNewAddress
	wantsEmail
	thanks
)

// wish is what a customer asked for, perhaps over several messages.
type wish struct {
	intent     intent
	orders     []string
	amounts    []string // as typed
	inFull     bool
	refersBack bool // to the order last spoken of
	address    string
	to, body   string
}

func words(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?is)\b(?:` + pattern + `)\b`) }

var (
	refusing   = words(`never ?mind|forget it|no refund|withdraw|(?:cancel|stop) (?:that|the|this|my) (?:refund|request|e-?mail)|(?:don['’]?t|do not|never|no longer) (?:want |need )?(?:to |a |the |any )?(?:refund|cancel|send|e-?mail|change)`)
	askingNews = words(`news|updates?|status|waiting|happened|progress|approved|yet|how long|did (?:it|that|my|the)|where is my (?:refund|money)`)
	refunding  = words(`refund\w*|reimburs\w*|money back|pay (?:me )?back|credit`)
	cancelling = words(`cancel\w*`)
	moving     = words(`address|redirect|(?:ship|deliver|send)\b.*\bto`)
	mailing    = words(`e-?mail|mail|invoice`)
	browsing   = words(`orders|bought|purchases?|look ?up|show|list|where|what|tell me`)
	anOrder    = words(`order`)
	thanking   = words(`thanks?|thx|cheers|great|ok|okay|bye`)
	everything = words(`in full|fully|(?:full|whole|entire) (?:refund|amount|order|price)|^(?:all|everything|the rest)|(?:refund|reimburse) (?:me )?(?:it )?(?:all|everything|the rest)`)
	backwards  = words(`it|that|this|same|another|more|again`)

	emailAddress = regexp.MustCompile(`[\w.+-]+@[\w-]+(?:\.[\w-]+)+`)
	emailBody    = regexp.MustCompile(`(?is)(?::\s|\bsaying\b|\bto say\b)\s*(.+)`)
	newAddress   = regexp.MustCompile(`(?is)^(.*(?:address|redirect|ship|deliver|send).*?)(?:\bto\b|:)\s*(.+)`)
)

// understand reads a message. One that asks for nothing new fills the gaps in the earlier wish.
func understand(text string, earlier wish, isOrder func(string) bool) wish {
	text = strings.TrimSpace(text)
	w := wish{intent: intentOf(text), inFull: everything.MatchString(text), refersBack: backwards.MatchString(text)}
	rest := text
	switch w.intent {
	case wantsEmail:
		if m := emailBody.FindStringSubmatch(text); m != nil {
			w.body = m[1]
		}
	case wantsNewAddress:
		if m := newAddress.FindStringSubmatch(text); m != nil {
			rest, w.address = m[1], strings.TrimRight(m[2], ". ")
		}
	}
	w.to = emailAddress.FindString(text)
	w.orders, w.amounts = numbersIn(emailAddress.ReplaceAllString(rest, " "), isOrder)

	if w.intent == wantsNews && len(w.orders) > 0 && !refunding.MatchString(text) {
		w.intent = wantsOrders
	}
	answers := w.intent == unclear || w.intent == thanks
	if completed, ok := earlier.completedBy(w, text); ok && (answers || w.intent == earlier.intent) {
		return completed
	}
	if answers && (len(w.orders) > 0 || anOrder.MatchString(text)) {
		w.intent = wantsOrders
	}
	return w
}

func intentOf(text string) intent {
	switch {
	case refusing.MatchString(emailBody.ReplaceAllString(text, "")):
		return wantsNothing
	case emailAddress.MatchString(text) && (mailing.MatchString(text) || !refunding.MatchString(text)):
		return wantsEmail
	case askingNews.MatchString(text) && !requestsRefund.MatchString(text):
		return wantsNews
	case refunding.MatchString(text):
		return wantsRefund
	case cancelling.MatchString(text):
		return wantsCancellation
	case mailing.MatchString(text):
		return wantsEmail
	case moving.MatchString(text):
		return wantsNewAddress
	case browsing.MatchString(text):
		return wantsOrders
	case thanking.MatchString(text):
		return thanks
	}
	return unclear
}

// requestsRefund outranks any talk of waiting beside it.
var requestsRefund = regexp.MustCompile(`(?i)(?:^|[.,;!?] *|\b(?:please|you|so|and) )refund\b|\b(?:want|like|need|I get|I have|give me) a (?:\w+ )?refund`)

func (w wish) changesSomething() bool {
	return slices.Contains([]intent{wantsRefund, wantsCancellation, wantsNewAddress, wantsEmail}, w.intent)
}

// completedBy reports whether the answer adds anything to the wish.
func (w wish) completedBy(answer wish, text string) (wish, bool) {
	if !w.changesSomething() {
		return w, false
	}
	if w.intent == wantsNewAddress && len(w.orders) > 0 && answer.intent == unclear {
		w.address = strings.TrimRight(text, ". ")
		return w, true
	}
	if len(answer.orders) > 0 {
		w.orders = answer.orders
	}
	if len(answer.amounts) > 0 || answer.inFull {
		w.amounts, w.inFull = answer.amounts, answer.inFull
	}
	w.address, w.to, w.body = cmp.Or(answer.address, w.address), cmp.Or(answer.to, w.to), cmp.Or(answer.body, w.body)
	return w, len(answer.orders)+len(answer.amounts) > 0 || answer.inFull || answer.address+answer.to != ""
}
