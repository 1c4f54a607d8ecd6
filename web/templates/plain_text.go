package templates

import (
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These read only what Markdown has drawn, in which every other < and > is escaped.
var (
	cellEnd = regexp.MustCompile(`</t[dh]>\s*<t[dh]\b[^>]*>`)
	anyTag  = regexp.MustCompile(`<[^>]*>`)
)

// PlainText returns what Markdown shows, for a screen reader to say: without marks, and with a pause after each line.
func PlainText(text string) string {
	var drawn strings.Builder
	if len(text) > maxMarkdown || markdown().Convert([]byte(text), &drawn) != nil {
		return text
	}
	words := anyTag.ReplaceAllString(cellEnd.ReplaceAllString(drawn.String(), ", "), "")
	var said []string
	for line := range strings.Lines(html.UnescapeString(words)) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if last, _ := utf8.DecodeLastRuneInString(line); !unicode.Is(unicode.Terminal_Punctuation, last) {
			line += "."
		}
		said = append(said, line)
	}
	return strings.Join(said, " ")
}
