package slack

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	slackgo "github.com/slack-go/slack"

	"countersign/internal/approval"
)

// Message is a direct message about a call, or a reply in its thread. All of its text is shown as text.
type Message struct {
	Summary   string // what a notification shows
	Title     string
	Status    string
	Details   []Field
	Deadline  time.Time
	Arguments []Field // only ever what the function Arguments returned
	Decides   Target  // the zero Target gives no Approve and Reject
	Link      string
}

// Target is the revision of a call that a button decides.
type Target struct {
	CallID   string
	Revision int
}

func (t Target) String() string { return t.CallID + "/" + strconv.Itoa(t.Revision) }

func parseTarget(value string) (Target, bool) {
	id, number, _ := strings.Cut(value, "/")
	revision, err := strconv.Atoi(number)
	return Target{id, revision}, err == nil && revision > 0
}

// Digest is equal for messages that look the same.
func (m Message) Digest() string { return approval.Hash(fmt.Sprintf("%#v", m))[:32] }

func content(text string, blocks []slackgo.Block) []slackgo.MsgOption {
	return []slackgo.MsgOption{slackgo.MsgOptionText(summary(text), false), slackgo.MsgOptionParse(false), slackgo.MsgOptionBlocks(blocks...)}
}

func (m Message) content() []slackgo.MsgOption { return content(m.Summary, m.blocks()) }

func (m Message) posted() []slackgo.MsgOption {
	return append(m.content(), slackgo.MsgOptionDisableMarkdown(), slackgo.MsgOptionDisableLinkUnfurl(), slackgo.MsgOptionDisableMediaUnfurl())
}

// blocks has the arguments last, so that nothing in them can pass for our own words.
func (m Message) blocks() (blocks []slackgo.Block) {
	if length(m.Title) > maxHeader {
		blocks = append(blocks, paragraph(m.Title))
	} else if m.Title != "" {
		blocks = append(blocks, slackgo.NewHeaderBlock(plain(m.Title)))
	}
	blocks = append(append(blocks, paragraph(m.Status)), layOut(m.Details)...)
	if !m.Deadline.IsZero() {
		blocks = append(blocks, deadline(m.Deadline))
	}
	if len(m.Arguments) > 0 {
		blocks = append(append(blocks, slackgo.NewDividerBlock(), caption("Arguments")), layOut(m.Arguments)...)
	}
	if m.Link != "" {
		blocks = append(blocks, slackgo.NewActionBlock("buttons", m.buttons()...))
	}
	return blocks
}

// deadline is shown in the reader's own time zone.
func deadline(t time.Time) slackgo.Block {
	text := fmt.Sprintf("Expires <!date^%d^{date_short_pretty} at {time}|%s>", t.Unix(), t.UTC().Format("2 Jan 2006, 15:04 MST"))
	return slackgo.NewContextBlock("", slackgo.NewTextBlockObject(slackgo.MarkdownType, text, false, true))
}

func (m Message) buttons() []slackgo.BlockElement {
	open := slackgo.NewButtonBlockElement("open", "", plain("Open")).WithURL(m.Link)
	if m.Decides == (Target{}) {
		return []slackgo.BlockElement{open}
	}
	approve := slackgo.NewButtonBlockElement(string(approval.Approve), m.Decides.String(), plain("Approve")).WithStyle(slackgo.StylePrimary)
	reject := slackgo.NewButtonBlockElement(string(approval.Reject), m.Decides.String(), plain("Reject")).WithStyle(slackgo.StyleDanger)
	if m.Decides.Revision > 1 { // the message may have changed under the reader's finger
		approve.Confirm = slackgo.NewConfirmationBlockObject(plain("This call was edited"),
			plain("The message now shows the edited arguments. Have you read those?"), plain("Approve"), plain("Go back"))
	}
	return []slackgo.BlockElement{approve, reject, open}
}
