package slack

import (
	"regexp"
	"strings"
	"unicode/utf16"

	slackgo "github.com/slack-go/slack"
)

// Slack's limits, in characters or elements.
const (
	maxHeader  = 150
	maxSection = 3000
	maxFields  = 10 // in a section
)

// escaper covers the characters of mentions and links.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// markup finds what would format, or make a link or an emoji, where text cannot be marked as plain.
var markup = regexp.MustCompile("[*_~`]|([:.])([\\pL/+])")

// summary is for a message's top-level text, which only notifications and screen readers use.
func summary(text string) string { return escaper.Replace(markup.ReplaceAllString(text, "$1 $2")) }

// plain is shown as it is: without markup, links or emoji codes.
func plain(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.PlainTextType, escaper.Replace(text), false, false)
}

// length counts text in the strictest way that Slack might.
func length(text string) int { return len(utf16.Encode([]rune(escaper.Replace(text)))) }

// paragraph is never folded behind "See more".
func paragraph(text string) slackgo.Block {
	return &slackgo.SectionBlock{Type: slackgo.MBTSection, Text: plain(text), Expand: true}
}

func caption(text string) slackgo.Block { return slackgo.NewContextBlock("", plain(text)) }

// Field is a labelled text.
type Field struct{ Label, Value string }

func (f Field) String() string { return f.Label + ": " + f.Value }

// short fits on a line or two of one column.
func (f Field) short() bool { return length(f.String()) <= 80 && !strings.Contains(f.Value, "\n") }

// layOut puts short fields in two columns. Any other has a block to
// itself, under its label, so that no line of it can pass for another field.
func layOut(fields []Field) (blocks []slackgo.Block) {
	var columns *slackgo.SectionBlock
	for _, f := range fields {
		if !f.short() {
			blocks, columns = append(blocks, caption(f.Label), paragraph(f.Value)), nil
			continue
		}
		if columns == nil || len(columns.Fields) == maxFields {
			columns = &slackgo.SectionBlock{Type: slackgo.MBTSection, Expand: true}
			blocks = append(blocks, columns)
		}
		columns.Fields = append(columns.Fields, plain(f.String()))
	}
	return blocks
}
