package view

import (
	"regexp"
	"slices"
	"strings"

	"countersign/internal/tools"
)

var plainPer = regexp.MustCompile(`^(args|facts|requester)(\.[a-zA-Z][a-zA-Z0-9_]*)*$`)

// PerNoun says what a rule's per groups calls by: "order" for args.order, args.order_id
// and facts.order.id. It is empty for an expression that is more than a path.
func PerNoun(per string) string {
	if per = strings.TrimSpace(per); !plainPer.MatchString(per) {
		return ""
	}
	for _, name := range slices.Backward(strings.Split(per, ".")) {
		switch noun := strings.TrimSuffix(strings.ToLower(tools.FieldLabel(name)), " id"); noun {
		case "id": // of what holds it
		case "args", "facts":
			return ""
		case "to":
			return "recipient"
		case "from":
			return "sender"
		default:
			return noun
		}
	}
	return ""
}
