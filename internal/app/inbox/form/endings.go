package form

import (
	"regexp"
	"strings"
)

var endedLine = regexp.MustCompile(`([^\r\n]*)(\r\n|\r|\n)`)

// withEndingsOf gives a typed text the line endings that the browser took from the original.
// A line that is still there keeps its own, and a new one gets the commonest.
func withEndingsOf(original, typed string) string {
	if !strings.Contains(original, "\r") {
		return typed
	}
	endings, uses, commonest := map[string][]string{}, map[string]int{}, ""
	for _, match := range endedLine.FindAllStringSubmatch(original, -1) {
		line, ending := match[1], match[2]
		endings[line] = append(endings[line], ending)
		if uses[ending]++; uses[ending] > uses[commonest] {
			commonest = ending
		}
	}
	var text strings.Builder
	for line := range strings.Lines(typed) {
		line, ended := strings.CutSuffix(line, "\n")
		text.WriteString(line)
		if own := endings[line]; ended && len(own) > 0 {
			text.WriteString(own[0])
			endings[line] = own[1:]
		} else if ended {
			text.WriteString(commonest)
		}
	}
	return text.String()
}
