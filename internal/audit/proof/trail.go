package proof

import (
	"encoding/json"
	"errors"
	"slices"

	"countersign/internal/approval"
)

// Trail is what the envelopes of one call say about it. It outlives an erasure.
type Trail struct{ call approval.Call }

// Add takes the call's next event.
func (t *Trail) Add(e approval.Envelope) {
	c := &t.call
	if e.Type == approval.EventProposed {
		*c = approval.Call{
			ID: e.CallID, Agent: e.Agent, Tool: e.Tool, RequestedAt: e.At,
			Requester: approval.Erased, OriginalArguments: "{}", Arguments: "{}",
		}
	}
	if e.Decision != approval.Pending && c.DecidedAt.IsZero() {
		c.DecidedAt = e.At
	}
	if e.Outcome == approval.Running && c.StartedAt.IsZero() {
		c.StartedAt = e.At
	}
	if e.Outcome.Final() {
		c.FinishedAt = e.At
	}
	if e.Type == approval.EventSettled {
		c.SettledBy = e.Reviewer
	} else if e.Reviewer != "" {
		c.Reviews = append(c.Reviews, approval.Review{Reviewer: e.Reviewer, At: e.At})
	}
	c.Rule, c.Decision, c.Outcome = e.Rule, e.Decision, e.Outcome
}

// Call returns the call as exports show it once its content is erased.
func (t *Trail) Call() approval.Call { return t.call }

// ChosenBy reports whether the filter chooses the call, but for its team, which no envelope has.
func (t *Trail) ChosenBy(f approval.LogFilter) bool {
	c := t.call
	reviewed := slices.ContainsFunc(c.Reviews, func(r approval.Review) bool { return r.Reviewer == f.Reviewer })
	return f.Covers(c.RequestedAt) && (f.Agent == "" || f.Agent == c.Agent) && (f.Tool == "" || f.Tool == c.Tool) &&
		(f.Decision == "" || f.Decision == c.Decision) && (f.Reviewer == "" || reviewed)
}

// CallText returns the call that an event holds, byte for byte.
func CallText(r approval.Record) ([]byte, error) {
	var event struct {
		Call json.RawMessage `json:"call"`
	}
	if err := json.Unmarshal([]byte(r.Body), &event); err != nil {
		return nil, err
	}
	if event.Call == nil {
		return nil, errors.New("it holds no call")
	}
	return event.Call, nil
}

// TeamOf returns the team of the call that an event holds.
func TeamOf(r approval.Record) (string, error) {
	var event struct {
		Call struct {
			Team string `json:"team"`
		} `json:"call"`
	}
	err := json.Unmarshal([]byte(r.Body), &event)
	return event.Call.Team, err
}
