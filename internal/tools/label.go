package tools

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"countersign/internal/approval"
)

var (
	wordStart = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})`)
	acronym   = regexp.MustCompile(`(?i)^(api|bcc|cc|crm|csv|html|http|iban|id|ip|json|pdf|sku|sms|sql|uri|url|uuid|vat)$`)
)

// Label turns a name into words: issue_refund into "Issue refund", orderId
// into "Order ID" and files__write_file into "Files: write file".
func Label(name string) string {
	label := words(name)
	if server, tool, _ := strings.Cut(name, separator); words(server) != "" && words(tool) != "" {
		label = words(server) + ": " + words(tool)
	}
	if label == "" {
		return name
	}
	letters := []rune(label)
	letters[0] = unicode.ToUpper(letters[0])
	return string(letters)
}

func words(name string) string {
	found := strings.FieldsFunc(wordStart.ReplaceAllString(name, "$1$3 $2$4"), func(r rune) bool { return strings.ContainsRune("_-. ", r) })
	for i, word := range found {
		if acronym.MatchString(word) {
			found[i] = strings.ToUpper(word)
		} else if word != strings.ToUpper(word) {
			found[i] = strings.ToLower(word)
		}
	}
	return strings.Join(found, " ")
}

// plainName matches the names that lose nothing by being put into words.
var plainName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*(_[a-zA-Z0-9]+)*$`)

// FieldLabel puts a name into words, if nothing is lost by that.
func FieldLabel(name string) string {
	if plainName.MatchString(name) {
		return Label(name)
	}
	return name
}

// TitleAt names the argument at a path, by its title in the schema if it has one. The tool may be nil.
func (t *Tool) TitleAt(path approval.Path) string {
	if t != nil {
		if property, ok := t.PropertyAt(path); ok && property.Title != "" {
			return property.Title
		}
	}
	return FieldLabel(path[len(path)-1])
}

// PathLabel names an argument after what holds it, as "Refund › Lines › 1 › Amount". Items count from 1.
func (t *Tool) PathLabel(outer string, path approval.Path, isItem bool) string {
	label := t.TitleAt(path)
	if position, err := strconv.Atoi(path[len(path)-1]); isItem && err == nil {
		label = strconv.Itoa(position + 1)
	}
	if len(path) == 1 {
		return label
	}
	return outer + " › " + label
}
