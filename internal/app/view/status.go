package view

import (
	"fmt"
	"strings"

	"countersign/internal/approval"
	"countersign/web/templates"
)

// Status says where a call stands, from the record alone. Named adds who decided.
func Status(c approval.Call, named bool) templates.Message {
	decision := decisionInWords(c, named)
	if !c.Decision.Permits() {
		return decision
	}
	outcome := outcomeInWords(c)
	outcome.Text = strings.TrimSpace(decision.Text + " " + outcome.Text)
	return outcome
}

func decisionInWords(c approval.Call, named bool) templates.Message {
	by := func(people string) string {
		if named {
			return " by " + people + "."
		}
		return "."
	}
	say := func(tone templates.Tone, text string) templates.Message {
		return templates.Message{Tone: tone, Text: text}
	}
	approved, rejected := "Approved", "Rejected"
	if c.Verdict == approval.VerdictConfirm {
		approved, rejected = "Confirmed", "Declined"
	}
	switch c.Decision {
	case approval.Pending:
		return say(templates.Warn, waitingInWords(c))
	case approval.Approved:
		if named && c.StandingID() != "" {
			approved += " under a standing approval"
		}
		return say(templates.Good, approved+by(approval.Reviewers(c.Approvals())))
	case approval.Edited:
		return say(templates.Good, approved+" with a change"+by(approval.Reviewers(c.Approvals())))
	case approval.Rejected:
		review, _ := c.LastReview(approval.Reject)
		return say(templates.Bad, rejected+by(approval.Person(review.Reviewer, review.For))+" Nothing was done.")
	case approval.Expired:
		return say(templates.Neutral, "Nobody decided in time. Nothing was done.")
	case approval.Withdrawn:
		return say(templates.Neutral, "The request was withdrawn. Nothing was done.")
	case approval.Blocked:
		return say(templates.Bad, "This is not allowed. Nothing was done.")
	case approval.Invalid:
		return say(templates.Neutral, "The AI’s request was not valid. Nothing was done.")
	}
	return templates.Message{}
}

func waitingInWords(c approval.Call) string {
	switch {
	case c.Verdict == approval.VerdictConfirm:
		return "Waiting for your confirmation."
	case c.ApprovalsNeeded > 1:
		return fmt.Sprintf("Waiting for review: %d of %d approvals.", len(c.Approvals()), c.ApprovalsNeeded)
	}
	return "Waiting for review."
}

func outcomeInWords(c approval.Call) templates.Message {
	var m templates.Message
	switch c.Outcome {
	case approval.Waiting:
		m = templates.Message{Tone: templates.Info, Text: "It has not run yet."}
		if c.External {
			m.Text = "It waits for the caller to run it."
		}
	case approval.Running:
		m = templates.Message{Tone: templates.Info, Text: "It is running."}
	case approval.Accepted:
		m = templates.Message{Tone: templates.Info, Text: "It was accepted and has not finished yet."}
	case approval.Succeeded:
		m = templates.Message{Tone: templates.Good, Text: "It succeeded."}
	case approval.Failed:
		m = templates.Message{Tone: templates.Bad, Text: "It failed."}
	case approval.Unknown:
		m = templates.Message{Tone: templates.Warn, Text: "It is not known whether it went through. A person has to check."}
	case approval.NotRun:
		m = templates.Message{Tone: templates.Bad, Text: "It did not run."}
	}
	if c.CorrectedBy != "" {
		m.Text += " Corrected by " + c.CorrectedBy + "."
	} else if c.SettledBy != "" {
		m.Text += " Settled by " + c.SettledBy + "."
	}
	return m
}

// Channel says where a review was made. It is empty for the page, which is usual,
// and for a standing approval, which has words of its own.
func Channel(r approval.Review) string {
	switch r.Channel {
	case approval.ChannelSlack:
		return "in Slack"
	case approval.ChannelAPI:
		return "through the API"
	default:
		return ""
	}
}
