package script

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/money"
)

var (
	namedOrder = regexp.MustCompile(`(?i)(?:\border[\s:]*(?:(?:number|no|nr|id)\b\.?[\s:]*)?#?|#)\s*([a-z]{0,3}-?\d{1,12})\b`)
	dateOrTime = regexp.MustCompile(`\d+[-/]\d+[-/]\d+|\d{1,2}\.\d{1,2}\.\d{4}|\d+[:/]\d+`)
	// figure is a number with the word or sign on either side.
	figure = regexp.MustCompile(`(?i)([€$£]|\b(?:eur|usd|gbp))? ?(-?(?:\d{1,3}(?:[ '’]\d{3})+\b|\d+)(?:[.,]\d+)*)(k\b)? ?([€$£%]|\pL+)?`)

	currencyWord = regexp.MustCompile(`(?i)^(?:[€$£]|eur|euros?|usd|dollars?|gbp|pounds?)$`)
	otherUnit    = regexp.MustCompile(`(?i)^(?:%|percent|cents?|thousand|hundred|million|st|nd|rd|th|kg|times|(?:minute|hour|day|week|month|year|item|cup|bag)s?)$`)
	beforeAmount = regexp.MustCompile(`(?i)\b(?:refund|reimburse|credit|back|amount)(?: me| of| for| is)?:? *$`)
	afterAmount  = regexp.MustCompile(`(?i)^(?:|on|for|from|off|to|and|or|back|please|thanks|then|instead|is|would)$`)
	thousands    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
)

// number is one that a message holds, other than a named order.
type number struct {
	digits, currency string
	thousands        bool // 5k
	afterVerb        bool
	counts           bool // a word follows, as in "3 were broken"
}

// numbersIn returns a message's order numbers and its amounts, as typed. Where
// some numbers are plainly amounts, the others are taken for something else.
func numbersIn(text string, isOrder func(string) bool) (orders, amounts []string) {
	text = dateOrTime.ReplaceAllString(strings.Join(strings.Fields(text), " "), ";")
	named := namedOrder.FindAllStringSubmatch(text, -1)
	addOrder := func(order string) {
		if !slices.Contains(orders, order) {
			orders = append(orders, order)
		}
	}
	var plain, possible []string
	for i, between := range namedOrder.Split(text, -1) {
		for _, n := range figuresIn(between) {
			switch {
			case n.currency == "" && isOrder(n.digits) && (len(named) == 0 || !n.afterVerb):
				addOrder(n.digits)
			case n.currency != "" || n.afterVerb:
				plain, possible = append(plain, n.String()), append(possible, n.String())
			case !n.counts:
				possible = append(possible, n.String())
			}
		}
		if i < len(named) {
			addOrder(strings.ToUpper(strings.TrimPrefix(named[i][1], "-")))
		}
	}
	if len(plain) > 0 && len(possible) != len(orders) {
		return orders, plain
	}
	return orders, possible
}

func figuresIn(text string) []number {
	var numbers []number
	for _, at := range figure.FindAllStringSubmatchIndex(text, -1) {
		part := func(i int) string { return text[max(at[2*i], 0):max(at[2*i+1], 0)] }
		n := number{digits: part(2), currency: part(1), thousands: part(3) != "", afterVerb: beforeAmount.MatchString(text[max(at[0]-20, 0):at[0]])}
		n.counts = !afterAmount.MatchString(part(4))
		if currencyWord.MatchString(part(4)) {
			n.currency = part(4)
		}
		if !otherUnit.MatchString(part(4)) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// String writes the number for parseAmount.
func (n number) String() string {
	text := n.digits
	if thousands.MatchString(text) { // the chat is in English
		text = strings.ReplaceAll(text, ",", "")
	}
	if d, ok := approval.Amount(strings.ReplaceAll(text, ",", ".")).Decimal(); ok && n.thousands {
		text = d.Shift(3).String()
	}
	if strings.HasPrefix(strings.ToLower(n.currency), "eur") {
		return text
	}
	return text + n.currency
}

// parseAmount's errors are worded for the customer.
func parseAmount(typed string) (json.Number, error) {
	cents, err := money.Unit{Currency: "EUR", MinorUnits: true}.Parse(typed)
	if err != nil {
		return "", err
	}
	d, _ := cents.Decimal()
	if !d.IsPositive() {
		return "", approval.Errorf(approval.InvalidArguments, "A refund must be more than zero.")
	}
	return json.Number(d.Shift(-2).String()), nil
}

func euros(amount json.Number) string {
	return money.Unit{Currency: "EUR"}.Format(approval.Amount(amount))
}
