package slacktest

import (
	"regexp"
	"strings"
)

// parsing says what Slack looks for in a text, apart from <…>, which has to be escaped everywhere.
type parsing struct{ formatting, links, names, emoji bool }

// Slack does not publish its grammar, so these err towards finding too much.
var (
	controlPattern = regexp.MustCompile(`(<[^<>]+>)`)
	linkPattern    = regexp.MustCompile(`(?i)([a-z][a-z0-9+.-]*://\S+|(?:mailto|tel):\S+|(?:[\w.+-]+@)?(?:[\pL\d-]+\.)+\pL{2,}(?:/\S*)?)`)
	namePattern    = regexp.MustCompile(`\B([@#][\w-]+)`)
	emojiPattern   = regexp.MustCompile(`(:(?:[\w+-]*[a-zA-Z][\w+-]*|[+-]1|100|1234):)`)
	formatPattern  = regexp.MustCompile("(?m)(```(?s:.+?)```|`[^`\n]+`|" + `\B\*[^*\n]+\*\B|\b_[^\n]+?_\b|\B~[^~\n]+~\B|^(?:>|&gt;).*)`)
)

func markup(text string, p parsing) []string {
	found := controlPattern.FindAllString(text, -1)
	text = controlPattern.ReplaceAllString(text, " ")
	look := func(wanted bool, pattern *regexp.Regexp) {
		if wanted {
			found = append(found, pattern.FindAllString(text, -1)...)
		}
	}
	look(p.formatting, formatPattern)
	look(p.links, linkPattern)
	look(p.names, namePattern)
	look(p.emoji, emojiPattern)
	return found
}

// displayed decodes the only three entities that Slack decodes.
func displayed(text string) string {
	return strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace(text)
}
