package tools

import (
	"regexp"
	"strings"
	"unicode"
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
