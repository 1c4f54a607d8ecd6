package engine

import (
	"cmp"
	"fmt"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Why a call has no output. The requester, the model and the log all read these.
const (
	whyExpired   = "Nobody decided in time, so it expired and did not run."
	whyUnclaimed = "It was not claimed in time, so it did not run."
	whyWithdrawn = "It was withdrawn by the requester and did not run."
	whyNoAnswer  = "No outcome was recorded before its deadline."
)

func whyRejected(r approval.Review) string {
	return withReason("It was rejected and did not run.", r.Reason)
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + " Reason: " + reason
}

// ResultOf words how a call stands, for the agent that made it.
func ResultOf(p *policy.Snapshot, c approval.Call) approval.ModelResult {
	text := c.Result
	switch c.Outcome {
	case approval.Waiting, approval.Running:
		return approval.ModelResult{Text: "This call is still waiting for a person's decision and has not run. " +
			"Do not make it again; you will be told how it ends."}
	case approval.Succeeded:
		text = cmp.Or(text, "It succeeded, with no output.")
	case approval.Accepted:
		text = "The tool accepted the request and has not finished it. Do not say that it is done, and do not make it again. " + text
	case approval.Failed:
		text = "The tool failed: " + text
	case approval.Unknown:
		text = "The outcome is unknown: the call may have run, and must not be repeated. A person will check. " + text
	case approval.NotRun:
		if c.Via != "" { // the twin may have come through another application
			text, _ = approval.CutTwinIDs(text)
		}
		if rejection, ok := c.LastReview(approval.Reject); ok && c.BelongsTo(rejection.Reviewer) {
			text += "\nThe requester was asked to confirm this call, and declined."
		} else if unexplained(c) {
			text = withReason(text, p.Agent(c.Agent).Approvals.RejectReason)
		}
	}
	if edit, ok := c.LastReview(approval.Edit); ok && c.Attempts > 0 {
		editor := "A reviewer"
		if c.BelongsTo(edit.Reviewer) {
			editor = "The requester"
		}
		text = withReason(fmt.Sprintf("%s changed this call, and it was sent with these arguments: %s", editor, c.Arguments), edit.Reason) + "\n" + text
	}
	return approval.ModelResult{Text: text, Failed: !c.Outcome.Taken()}
}

func unexplained(c approval.Call) bool {
	rejection, rejected := c.LastReview(approval.Reject)
	return rejected && rejection.Reason == ""
}

// RejectedSilently reports a rejection that gives the model nothing to say.
func RejectedSilently(p *policy.Snapshot, c approval.Call) bool {
	return unexplained(c) && p.Agent(c.Agent).Approvals.RejectReason == ""
}

// WasWithdrawn also knows a call that had been let through, which keeps that decision.
func WasWithdrawn(c approval.Call) bool {
	return c.Outcome == approval.NotRun && strings.HasPrefix(c.Result, whyWithdrawn)
}
