package notify

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/slack"
)

// Limits in bytes. Even when every one is escaped, a detail fits one of Slack's fields.
const (
	maxTitle  = 120
	maxDetail = 380
	maxItems  = 20 // in one message
)

// message is an email before it is laid out.
type message struct {
	Subject  string
	Intro    string
	Items    []item
	More     int      // calls left out
	Inbox    string   // where those are
	Settings string   // where to turn such email off; empty if it cannot be
	Notes    []string // paragraphs after the items
	File     *attachment
}

// attachment is a text file.
type attachment struct{ Name, Text string }

// item is one call or loan in words. It has no arguments: a part of them would mislead,
// and what a model wrote could put its own links into our message.
type item struct {
	Status  string
	Title   string
	Details []detail
	Action  string
	Link    string
}

type detail struct{ Label, Value string }

func (it item) Headline() string { return it.Status + ": " + it.Title }

func (it item) slackFields() (fields []slack.Field) {
	for _, d := range it.Details {
		fields = append(fields, slack.Field(d))
	}
	return fields
}

func (it *item) add(label, value string) {
	if value = oneLine(value, maxDetail); value != "" {
		it.Details = append(it.Details, detail{label, value})
	}
}

func (n *notifier) letterOf(d digest) message {
	items := d.items()
	m := message{Subject: d.subject(), Items: items[:min(len(items), maxItems)], Settings: n.policy.Config.BaseURL + "/account"}
	if m.More = len(items) - len(m.Items); m.More > 0 {
		m.Inbox = n.policy.Config.BaseURL + "/inbox"
	}
	if len(d.waiting) > 0 {
		m.Intro = "Nothing that waits for you runs until it is approved."
	}
	return m
}

func (d digest) subject() string {
	var subject string
	items := d.items()
	switch waiting, decided := len(d.waiting), len(d.decided); {
	case len(items) == 1:
		subject = items[0].Headline()
	case len(d.news) > 0:
		return fmt.Sprintf("%s (and %d more)", items[0].Headline(), len(items)-1)
	case decided == 0:
		subject = fmt.Sprintf("%d calls wait for you", waiting)
	case waiting == 0:
		subject = fmt.Sprintf("%d of your requests were decided", decided)
	default:
		subject = fmt.Sprintf("%d waiting for you, %d of your own decided", waiting, decided)
	}
	if len(d.waiting) > 0 && !d.fresh {
		return "Reminder: " + subject
	}
	return subject
}

func (n *notifier) itemOf(c approval.Call, status, action string) item {
	return item{Status: status, Title: oneLine(n.policy.CallTitle(c), maxTitle), Action: action, Link: n.callLink(c)}
}

func (n *notifier) callLink(c approval.Call) string {
	return n.policy.Config.BaseURL + "/calls/" + c.ID
}

func (n *notifier) waitingItem(c approval.Call) item {
	it := n.heldItem(c, "Why it waits")
	it.add("Expires", n.expiry(c))
	return it
}

// heldItem has nothing that changes with the time.
func (n *notifier) heldItem(c approval.Call, reasonLabel string) item {
	it := n.itemOf(c, "Review needed", "Open to decide")
	if c.Verdict == approval.VerdictConfirm {
		it.Status = "Confirmation needed"
	}
	it.add("For", c.Requester)
	it.add("Sent by", c.Via)
	it.add("Agent", n.policy.AgentTitle(c.Agent))
	it.add(reasonLabel, c.Reason)
	if c.Verdict == approval.VerdictReview { // a confirmation goes to the requester
		it.add("Team", c.Team)
		if !c.EscalatedAt.IsZero() {
			it.Status = "Escalated, review needed"
			it.add("Escalated to", strings.Join(c.EscalatedTo, ", "))
		}
	}
	if edit, ok := c.LastReview(approval.Edit); ok {
		it.add("Edited by", edit.Reviewer)
	}
	if c.ApprovalsNeeded > 1 {
		it.add("Approvals", fmt.Sprintf("%d of %d", len(c.Approvals()), c.ApprovalsNeeded))
	}
	return it
}

// expiry is empty for a call that never expires.
func (n *notifier) expiry(c approval.Call) string {
	if c.ExpiresAt.IsZero() {
		return ""
	}
	return inUTC(c.ExpiresAt) + " (" + within(c.ExpiresAt.Sub(n.DB.Now())) + ")"
}

func inUTC(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 MST") }

// within says how long is left, since we do not know the reader's time zone.
func within(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 3*day:
		return fmt.Sprintf("in %d days", d.Round(day)/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("in %d hours", d.Round(time.Hour)/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("in %d minutes", d.Round(time.Minute)/time.Minute)
	}
	return "in under 2 minutes"
}

var decisionWords = map[approval.Decision]string{
	approval.Approved: "Approved", approval.Edited: "Approved with changes", approval.Rejected: "Rejected", approval.Expired: "Expired",
	approval.Withdrawn: "Withdrawn",
}

var outcomeWords = map[approval.Outcome]string{
	approval.Waiting: "It has not run yet.", approval.Running: "It is running.", approval.Succeeded: "It succeeded.",
	approval.Failed: "It failed.", approval.Unknown: "It is not known whether it ran.", approval.NotRun: "It did not run.",
	approval.Accepted: "It was accepted and has not finished yet.",
}

// decidedItem is for the requester.
func (n *notifier) decidedItem(c approval.Call) item {
	it := n.itemOf(c, decisionWords[c.Decision], "See the details")
	if tool, ok := n.policy.Tools.Get(c.Tool); ok && c.Decision == approval.Edited {
		asked := tool.Asked(c)
		unitKnown := asked.Currency != "" || c.Currency == ""
		if amount := money.Of(asked).Format(asked.Amount); unitKnown && amount != money.Of(c).Format(c.Amount) {
			it.add("You asked for", amount)
		}
	}
	it.add("Agent", n.policy.AgentTitle(c.Agent))
	if c.Decision == approval.Expired {
		it.add("Reason", "Nobody decided in time.")
	}
	for _, r := range c.DecisiveReviews() {
		it.add("Decided by", r.Reviewer)
		it.add("Their reason", r.Reason)
	}
	it.add("Outcome", outcomeWords[c.Outcome])
	return it
}

// oneLine makes outside text one line of about limit bytes at most, so that it
// cannot pass for ours. Invisible characters are shown by their numbers.
func oneLine(text string, limit int) string {
	var out strings.Builder
	for _, r := range strings.Join(strings.Fields(text), " ") {
		switch {
		case out.Len() >= limit:
			return out.String() + "…"
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, "[%U]", r)
		}
	}
	return out.String()
}
