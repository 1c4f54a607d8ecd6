package conversation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/policy"
)

// tellModel adds to the history how a step's calls ended: as their results or,
// if those already said that they were waiting, as a message of its own.
func (l *locked) tellModel(ctx context.Context, step int, calls []approval.Call) error {
	untold, err := l.tx.Untold(ctx, l.ID, step)
	if err != nil {
		return err
	}
	if untold.Results {
		err = l.tx.AnswerStep(ctx, l.ID, step, resultsOf(l.tx.Policy, calls))
	} else {
		calls = slices.DeleteFunc(slices.Clone(calls), func(c approval.Call) bool { return !c.Held() })
		err = l.update(ctx, "These calls are no longer waiting", calls)
	}
	if err != nil || !untold.Changes {
		return err
	}
	return l.tellChanges(ctx, calls)
}

// tellChanges adds the outcomes that have changed since the model heard of them, apart from those that it was just told.
func (l *locked) tellChanges(ctx context.Context, told []approval.Call) error {
	changed, err := l.tx.TakeUntold(ctx, l.ID)
	changed = slices.DeleteFunc(changed, func(c approval.Call) bool {
		return slices.ContainsFunc(told, func(other approval.Call) bool { return other.ID == c.ID })
	})
	if err != nil || len(changed) == 0 {
		return err
	}
	return l.update(ctx, "The outcome of these earlier calls has changed", changed)
}

const fromTheGate = "Update from the approval system, not written by the user. "

// update tells the model how calls stand.
func (l *locked) update(ctx context.Context, news string, calls []approval.Call) error {
	return l.addNote(ctx, calls[0].RunID, updateOn(l.tx.Policy, news, calls))
}

// addNote adds a message from the gate.
func (l *locked) addNote(ctx context.Context, runID, text string) error {
	if err := l.answerForNow(ctx); err != nil {
		return err
	}
	return l.tx.AppendMessage(ctx, l.ID, approval.Message{RunID: runID, Speaker: approval.SpeakerGate, Text: text})
}

// answerForNow gives the latest step its results as they stand, if it has
// none: providers refuse any message that comes before them.
func (l *locked) answerForNow(ctx context.Context) error {
	step, err := l.tx.UnansweredStep(ctx, l.ID)
	if err != nil || step == 0 {
		return err
	}
	calls, err := l.tx.StepCalls(ctx, l.ID, step)
	if err != nil {
		return err
	}
	return l.tx.AnswerStep(ctx, l.ID, step, resultsOf(l.tx.Policy, calls))
}

// maxTold bounds what one step's results add to the model's history. The calls keep them whole.
const maxTold = 3 << 20

func resultsOf(p *policy.Snapshot, calls []approval.Call) []approval.ModelResult {
	total := 0
	for _, c := range calls {
		total += len(c.Result)
	}
	results := make([]approval.ModelResult, len(calls))
	for i, c := range calls {
		if share := maxTold / len(calls); total > maxTold && len(c.Result) > share {
			c.Result = approval.Prefix(c.Result, share) + approval.ShortenedNotice
		}
		results[i] = engine.ResultOf(p, c)
	}
	return results
}

// updateOn words how calls ended, long after their step.
func updateOn(p *policy.Snapshot, news string, calls []approval.Call) string {
	var text strings.Builder
	text.WriteString(fromTheGate + news + ":")
	if len(calls) > 1 { // a long result may have the later calls cut off
		for _, c := range calls {
			fmt.Fprintf(&text, "\n- %s: %s, %s", c.Tool, c.Decision, c.Outcome)
		}
	}
	for i, result := range resultsOf(p, calls) {
		c := calls[i]
		fmt.Fprintf(&text, "\n\n%s %s\nDecision: %s. Outcome: %s.\n%s", c.Tool, c.OriginalArguments, c.Decision, c.Outcome, result.Text)
	}
	return text.String()
}
