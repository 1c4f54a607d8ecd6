package view

import (
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"countersign/web/templates"
)

// word is a word with the space after it, or a character of a script that puts no space between words.
var word = regexp.MustCompile(`(?:[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\pM*|[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+)\s*|\s+`)

// fewWords are compared at a glance.
const fewWords = 3

// markChanges marks the words that differ between two texts. The search has a fixed
// depth, so that its time is linear: past about a hundred words it marks the passage that holds them.
func markChanges(was, is *templates.Value) {
	if was.Style != "" || is.Style != "" {
		return
	}
	before, after := word.FindAllString(was.Text, -1), word.FindAllString(is.Text, -1)
	if len(before) <= fewWords && len(after) <= fewWords {
		return
	}
	var removed, added [][2]int
	for _, d := range lcs.DiffLines(withoutSpaces(before), withoutSpaces(after)) {
		removed, added = append(removed, [2]int{d.Start, d.End}), append(added, [2]int{d.ReplStart, d.ReplEnd})
	}
	was.Passages, is.Passages = passagesOf(before, removed, templates.Removed), passagesOf(after, added, templates.Added)
}

// withoutSpaces keeps a last word from counting as changed when more is written after it.
func withoutSpaces(words []string) []string {
	bare := make([]string, len(words))
	for i, w := range words {
		bare[i] = strings.TrimSuffix(w, " ")
	}
	return bare
}

// passagesOf joins the words again, with a mark on each of the ranges.
func passagesOf(words []string, ranges [][2]int, mark templates.Mark) (passages []templates.Passage) {
	at := 0
	for _, r := range ranges {
		changed := strings.Join(words[r[0]:r[1]], "")
		marked := strings.TrimSuffix(changed, " ")
		passages = append(passages, templates.Passage{Text: strings.Join(words[at:r[0]], "")},
			templates.Passage{Text: marked, Mark: mark}, templates.Passage{Text: changed[len(marked):]})
		at = r[1]
	}
	return append(passages, templates.Passage{Text: strings.Join(words[at:], "")})
}
