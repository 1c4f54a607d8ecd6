package audit

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/money"
	"countersign/internal/tools"
	"countersign/web/templates"
)

const damagedEvent = "The content of this event was changed or removed. Run countersign verify."

func (h Pages) timelinePage(c *app.Context) error {
	found, err := h.Authority.Advance(c.Ctx(), c.Actor, audit.Glance) // first, since it seals what the timeline shows
	if err != nil {
		return err
	}
	timeline, err := h.Audit.Timeline(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil {
		return err
	}
	call := timeline.Call
	v := templates.TimelineView{CallRow: view.Row(c.Policy, call), Agent: c.Policy.AgentTitle(call.Agent), Config: call.ConfigSHA256, Unlisted: timeline.Unlisted}
	v.Team, v.Authority = call.Team, authorityOfCall(found, timeline)
	var before approval.Call
	for _, entry := range timeline.Entries {
		v.Steps = append(v.Steps, timelineStep(timeline.Versions, entry, before))
		switch {
		case entry.Damaged:
			v.Notice = templates.Message{Tone: templates.Bad, Text: "This record is damaged: an event below does not match its hash."}
			if entry.HoldsCall() {
				before = approval.Call{}
			}
		case entry.Event == nil && v.Notice.Text == "":
			v.Notice = templates.Message{Tone: templates.Info, Text: "The content of this call was erased. What was decided, by whom and when remains."}
		case entry.Event != nil && entry.Event.Call != nil:
			before = *entry.Event.Call
		}
	}
	return c.WholePage(http.StatusOK, auditPage("Record of "+call.ID), templates.AuditTimeline(v))
}

// timelineStep describes an event, given the call as the one before left it. That is empty if it was damaged.
func timelineStep(versions audit.Versions, e audit.Entry, before approval.Call) templates.TimelineStep {
	s := templates.TimelineStep{At: e.At, Who: e.Reviewer, Hash: e.ContentSHA256, Place: fmt.Sprintf("Sealed as seq %d", e.Seq)}
	if e.Seq == approval.Unsealed {
		s.Place = "Not sealed yet"
	}
	s.Title, s.Tone = stepTitle(e.Envelope)
	switch e.Type {
	case approval.EventProposed:
		if e.Decision != approval.Approved { // the next step says how
			s.Badge, _ = templates.DecisionWords(e.Decision)
		}
	case approval.EventRefused:
		s.Badge = "Refused"
	}
	if e.Damaged {
		s.Problem = damagedEvent
	}
	if e.Event == nil {
		return s
	}
	s.Who = e.Event.Actor
	if e.Event.Call == nil {
		s.Details = labelled("Answer", e.Event.Detail)
		return s
	}
	c := *e.Event.Call
	switch p := versions.Of(c); e.Type {
	case approval.EventProposed:
		s.Arguments, s.Request, s.Details = view.Arguments(p, c), view.Request(c), verdictDetails(c)
	case approval.EventReviewed:
		describeReview(p, &s, c, before)
		describeGiving(&s, *e.Event)
	case approval.EventStandingUsed:
		describeUse(&s, *e.Event)
	case approval.EventEscalated:
		s.Details = labelled("What happened", e.Event.Detail, "Needs now", needsInWords(c))
	case approval.EventCommented:
		s.Details = lastComment(c)
	case approval.EventWarned:
		s.Details = labelled("Warning", e.Event.Detail)
	case approval.EventStarted:
		s.Arguments.List, s.Request, s.Sent = view.Compare(p, c, c), view.Request(c), true
	case approval.EventAccepted, approval.EventFinished:
		s.Details = append(labelled("Note", e.Event.Detail), resultOf(c)...) // a note says whom the answer overruled
	case approval.EventSettled, approval.EventCorrected:
		s.Details = findingOf(c)
		if finding, ok := c.DecisiveFinding(); ok {
			s.For = finding.For
		}
	default:
		s.Details = resultOf(c)
	}
	if e.Type == approval.EventReviewed || e.Type == approval.EventCommented || e.Type == approval.EventWithdrawn {
		s.Details = append(s.Details, labelled("How", e.Event.Detail)...) // says that a guest did it, and through which application
	}
	fresh := approval.Arguments(e.Event.Data).Get("facts")
	s.Details = append(s.Details, group("Facts fetched again", view.Fields(approval.Arguments(fresh)))...)
	return s
}

func lastComment(c approval.Call) []templates.Argument {
	if len(c.Comments) == 0 {
		return nil
	}
	last := c.Comments[len(c.Comments)-1]
	if c.BelongsTo(last.By) {
		return labelled("To the reviewers", last.Text)
	}
	return labelled("To the requester", last.Text)
}

// findingOf describes a settling or a correction. The first release kept only a result.
func findingOf(c approval.Call) []templates.Argument {
	finding, ok := c.DecisiveFinding()
	if !ok {
		return resultOf(c)
	}
	details := labelled("Reason", finding.Reason, "Staff note", finding.Note)
	if isCut(c) { // perhaps within the finding's own words
		return append(details, resultOf(c)...)
	}
	return append(details, labelled("Earlier result", c.ToolResult())...)
}

func isCut(c approval.Call) bool {
	return c.ResultSHA256 != "" && c.ResultSHA256 != approval.Hash(c.Result)
}

func resultOf(c approval.Call) []templates.Argument {
	switch {
	case isCut(c):
		return labelled("Start of the result", c.Result, "SHA-256 of the whole", c.ResultSHA256)
	case c.Outcome == approval.Accepted:
		return labelled("The answer so far", c.Result)
	}
	return labelled("Result", c.Result)
}

// stepTitle needs only the envelope, which outlives an erasure.
func stepTitle(e approval.Envelope) (string, templates.Tone) {
	switch e.Type {
	case approval.EventProposed:
		_, tone := templates.DecisionWords(e.Decision)
		return "Asked for", tone
	case approval.EventReviewed:
		return reviewTitle(e)
	case approval.EventWarned:
		return "Reviewers warned", templates.Warn
	case approval.EventStandingUsed:
		return "Approved under a standing approval", templates.Good
	case approval.EventEscalated:
		return "Escalated", templates.Warn
	case approval.EventCommented:
		return "Comment", templates.Info
	case approval.EventRefused:
		return "Attempt to decide", templates.Bad
	case approval.EventStarted:
		return "Sent to the tool", templates.Neutral
	case approval.EventAccepted:
		return "Accepted, not finished", templates.Info
	case approval.EventCorrected:
		return "Corrected to " + string(e.Outcome), templates.Warn
	case approval.EventFinished:
		if e.Outcome == approval.Unknown {
			return "Outcome unknown", templates.Warn
		}
		return templates.OutcomeWords(e.Outcome)
	case approval.EventSettled:
		return "Settled as " + string(e.Outcome), templates.Info
	}
	return tools.FieldLabel(strings.TrimPrefix(string(e.Type), "call.")), templates.Neutral
}

func verdictDetails(c approval.Call) []templates.Argument {
	list := labelled("Rule", cmp.Or(c.Rule, "None"), "Reason", c.Reason, "Team", c.Team, "The caller says", c.Context)
	if c.Held() {
		list = append(list, labelled("Needs", needsInWords(c))...)
	}
	if c.Total != nil {
		list = append(list, labelled("Rolling total", totalInWords(c))...)
	}
	return slices.Concat(list, group("Profile from the application "+c.Via, view.Profile(c)), group("Caller’s metadata", view.Metadata(c)),
		group("Verified facts", view.Fields(approval.Arguments(c.Facts))))
}

func totalInWords(c approval.Call) string {
	sum, count := money.Of(c).Format(c.Total.Amount), approval.Count(c.Total.Count, "call")
	if c.CurrencyVaries && c.Total.Count > 1 {
		return fmt.Sprintf("%s for %s; %s in all, in any currency", sum, c.Total.Value, count)
	}
	return fmt.Sprintf("%s in %s for %s", sum, count, c.Total.Value)
}

// group puts fields under one label, unless there are none.
func group(label string, fields []templates.Argument) []templates.Argument {
	if len(fields) == 0 {
		return nil
	}
	return []templates.Argument{{Label: label, Value: templates.Value{Fields: fields}}}
}

// labelled takes labels and texts in turn, and leaves out the empty ones.
func labelled(pairs ...string) (list []templates.Argument) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			list = append(list, templates.Argument{Label: pairs[i], Value: templates.Value{Text: pairs[i+1]}})
		}
	}
	return list
}
