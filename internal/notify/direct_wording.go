package notify

import (
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/slack"
	"countersign/internal/store"
)

// directMessage is a call as one reviewer may see it now. A disabled user is the zero person.
func (n *notifier) directMessage(p person, c approval.Call) slack.Message {
	if !n.policy.Roles.May(p.Actor, authz.Oversee, c) {
		return n.noLongerWaitsMessage(c)
	}
	arguments, why := slack.Arguments(n.policy, c)
	if why != "" {
		return n.linkOnly(p, c, why)
	}
	it := n.heldItem(c, "Why it was held") // which stays true once it is decided
	grant, waits := n.grantToDecide(p, c)
	it.add("You decide for", grant.For)
	it.add("Comments", commentsInWords(c))
	if rejection, ok := c.LastReview(approval.Reject); ok {
		it.add("Reason for rejecting", rejection.Reason)
	}
	m := n.messageOf(p, c, it)
	m.Arguments = arguments
	if waits {
		m.Decides = slack.Target{CallID: c.ID, Revision: c.Revision}
	}
	return m
}

// linkOnly has no amount either: a part of the arguments would mislead.
func (n *notifier) linkOnly(p person, c approval.Call, why slack.LinkOnly) slack.Message {
	m := n.messageOf(p, c, item{Title: n.toolTitle(c), Link: n.callLink(c)})
	if n.waitsFor(p, c) {
		m.Status += " Open it to decide. " + string(why)
	}
	return m
}

// noLongerWaitsMessage tells someone who may no longer see the call only why their buttons have gone.
func (n *notifier) noLongerWaitsMessage(c approval.Call) slack.Message {
	status := "This call no longer waits for you."
	if c.Revision > 1 {
		status += " It has been edited."
	}
	return slack.Message{Summary: status, Title: n.toolTitle(c), Status: status}
}

func erasedMessage() slack.Message {
	return slack.Message{Summary: errErased.Message, Status: errErased.Message}
}

func (n *notifier) toolTitle(c approval.Call) string {
	return oneLine(n.policy.ToolTitle(c.Tool), maxTitle)
}

func (n *notifier) messageOf(p person, c approval.Call, it item) slack.Message {
	m := slack.Message{Title: it.Title, Details: it.slackFields(), Link: it.Link}
	if c.Decision == approval.Pending {
		m.Summary, m.Status, m.Deadline = "Review needed: "+it.Title, oneLine(pendingStatus(p, c), maxDetail), c.ExpiresAt
	} else {
		m.Summary, m.Status = decisionWords[c.Decision]+": "+it.Title, decidedStatus(c)
	}
	return m
}

func pendingStatus(p person, c approval.Call) string {
	status := "Review needed."
	if !c.EscalatedAt.IsZero() {
		status = "Escalated, review needed."
	}
	if c.ApprovedBy(p.Email) {
		status = "It has your approval, and waits for someone else's."
	} else if approvals := c.Approvals(); len(approvals) > 0 {
		status += " Approved so far by " + approval.Reviewers(approvals) + "."
	}
	if edit, ok := c.LastReview(approval.Edit); ok {
		status = "Edited by " + edit.Reviewer + ". " + status
	}
	return status
}

func decidedStatus(c approval.Call) string {
	status := decisionWords[c.Decision]
	if c.Decision == approval.Edited {
		status = "Edited and approved"
	}
	switch reviews := c.DecisiveReviews(); {
	case c.Decision == approval.Expired:
		status += ": nobody decided in time"
	case len(reviews) > 0:
		status += " by " + oneLine(approval.Reviewers(reviews), maxDetail)
	}
	return status + ". " + outcomeWords[c.Outcome]
}

func commentsInWords(c approval.Call) string {
	switch {
	case c.AwaitsAnswer():
		return "A question is not answered yet. Open the call to read it."
	case c.HasAnswer():
		return "The requester has written. Open the call to read it."
	}
	return ""
}

// threadReply follows a message with news of a call that still waits.
func (n *notifier) threadReply(task store.SlackTask, c approval.Call) slack.Message {
	m := slack.Message{Deadline: c.ExpiresAt}
	switch task.Kind {
	case store.SlackWaiting:
		m.Status = "This call waits for your review."
	case store.SlackReminder:
		m.Status = "Reminder: this call still waits for you."
	case store.SlackEscalated:
		m.Status = "Escalated: more people may now decide this call."
	case store.SlackEdited:
		m.Status = "Edited: this call has new arguments, and needs approval again."
	case store.SlackAnswered:
		m = n.answerReply(task, c)
	}
	m.Summary = n.toolTitle(c) + ". " + m.Status
	return m
}

func (n *notifier) answerReply(task store.SlackTask, c approval.Call) slack.Message {
	m := slack.Message{Status: "The requester answered.", Link: n.callLink(c)}
	c.Comments = slices.DeleteFunc(slices.Clone(c.Comments), func(m approval.Comment) bool { return m.At.After(task.At) })
	questions := lastQuestions(c)
	if len(questions) == 0 {
		m.Status = "The requester commented."
	}
	if n.policy.Rules.PageOnly(c) || !c.HasAnswer() {
		return m
	}
	if len(questions) > 0 {
		last := questions[len(questions)-1]
		m.Details = []slack.Field{{Label: oneLine(last.By, maxDetail) + " asked", Value: oneLine(last.Text, maxDetail)}}
	}
	m.Details = append(m.Details, slack.Field{Label: "The requester wrote", Value: oneLine(c.Comments[len(c.Comments)-1].Text, maxDetail)})
	return m
}
