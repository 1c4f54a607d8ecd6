package slack

import (
	"fmt"

	slackgo "github.com/slack-go/slack"
)

// Slack takes 50 blocks, of which one is our heading, and refuses about 13,000 characters in all of them.
const (
	MaxEntries    = 49
	maxEntryBytes = 12_000
	entryOverhead = 115 // the JSON around its two texts
)

// Entry is one call in a channel post.
type Entry struct {
	Headline string
	Details  []Field
	Brief    string // stands for both among other calls
	Link     string
}

// ChannelPost is the body of a request to an incoming webhook.
type ChannelPost struct {
	Text        string                  `json:"text"` // what a phone's notification shows
	Markup      bool                    `json:"mrkdwn"`
	UnfurlLinks bool                    `json:"unfurl_links"`
	Blocks      []*slackgo.SectionBlock `json:"blocks"`
}

// NewChannelPost returns a post of the first entries, and how many of them it has room for.
func NewChannelPost(entries []Entry, inbox string) (ChannelPost, int) {
	var blocks []*slackgo.SectionBlock
	size := 0
	for _, e := range entries {
		about, link := plain(e.Brief), e.link()
		if size += len(about.Text) + len(link.Text) + entryOverhead; size > maxEntryBytes {
			break
		}
		blocks = append(blocks, section(about, link))
	}
	if len(blocks) < 2 {
		return entries[0].alone(), 1
	}
	heading := fmt.Sprintf("%d calls wait for a decision", len(blocks))
	return ChannelPost{Text: heading + " " + inbox, Blocks: append([]*slackgo.SectionBlock{section(plain(heading))}, blocks...)}, len(blocks)
}

func (e Entry) alone() ChannelPost {
	about := section(plain(e.Headline))
	for _, d := range e.Details {
		about.Fields = append(about.Fields, plain(d.String()))
	}
	return ChannelPost{Text: summary(e.Headline) + " " + e.Link, Blocks: []*slackgo.SectionBlock{about, section(e.link())}}
}

// link is a post's only markup. It is not a button, whose clicks Slack expects an app to answer.
func (e Entry) link() *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.MarkdownType, "*<"+e.Link+"|Open the call>*", false, false)
}

func section(text *slackgo.TextBlockObject, fields ...*slackgo.TextBlockObject) *slackgo.SectionBlock {
	return slackgo.NewSectionBlock(text, fields, nil)
}
