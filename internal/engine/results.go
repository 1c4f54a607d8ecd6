package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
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
func (e *Engine) ResultOf(c approval.Call) approval.ModelResult {
	text := c.Result
	switch c.Outcome {
	case approval.Waiting, approval.Running:
		return approval.ModelResult{Text: "This call is still waiting for a person's decision and has not run. " +
			"Do not make it again; you will be told how it ends."}
	case approval.Succeeded:
		text = cmp.Or(text, "It succeeded, with no output.")
	case approval.Failed:
		text = "The tool failed: " + text
	case approval.Unknown:
		text = "The outcome is unknown: the call may have run, and must not be repeated. A person will check. " + text
	case approval.NotRun:
		if unexplained(c) {
			text = withReason(text, e.cfg.Agents[c.Agent].Approvals.RejectReason)
		}
	}
	if edit, ok := c.LastReview(approval.Edit); ok && c.Attempts > 0 {
		editor := "A reviewer"
		if c.BelongsTo(edit.Reviewer) {
			editor = "The requester"
		}
		text = withReason(fmt.Sprintf("%s changed this call, and it was sent with these arguments: %s", editor, c.Arguments), edit.Reason) + "\n" + text
	}
	return approval.ModelResult{Text: text, Failed: c.Outcome != approval.Succeeded}
}

// maxTold bounds what one step's results add to the model's history. The calls keep them whole.
const maxTold = 3 << 20

func (e *Engine) resultsOf(calls []approval.Call) []approval.ModelResult {
	total := 0
	for _, c := range calls {
		total += len(c.Result)
	}
	results := make([]approval.ModelResult, len(calls))
	for i, c := range calls {
		if share := maxTold / len(calls); total > maxTold && len(c.Result) > share {
			c.Result = approval.Prefix(c.Result, share) + approval.ShortenedNotice
		}
		results[i] = e.ResultOf(c)
	}
	return results
}

// updateOn words how a step's held calls ended, long after the step.
func (e *Engine) updateOn(calls []approval.Call) string {
	held := slices.DeleteFunc(slices.Clone(calls), func(c approval.Call) bool { return !c.Held() })
	var text strings.Builder
	text.WriteString("Update from the approval system, not written by the user. These calls are no longer waiting:")
	if len(held) > 1 { // a long result may have the later calls cut off
		for _, c := range held {
			fmt.Fprintf(&text, "\n- %s: %s, %s", c.Tool, c.Decision, c.Outcome)
		}
	}
	for i, result := range e.resultsOf(held) {
		c := held[i]
		fmt.Fprintf(&text, "\n\n%s %s\nDecision: %s. Outcome: %s.\n%s", c.Tool, c.OriginalArguments, c.Decision, c.Outcome, result.Text)
	}
	return text.String()
}

func unexplained(c approval.Call) bool {
	rejection, rejected := c.LastReview(approval.Reject)
	return rejected && rejection.Reason == ""
}

// rejectedSilently reports a rejection that gives the model nothing to say.
func (e *Engine) rejectedSilently(c approval.Call) bool {
	return unexplained(c) && e.cfg.Agents[c.Agent].Approvals.RejectReason == ""
}
