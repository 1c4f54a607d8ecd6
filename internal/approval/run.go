package approval

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
)

// RunStatus is where a run stands.
type RunStatus string

// The statuses of a run.
const (
	RunQueued    RunStatus = "queued"  // behind another of its conversation or its requester; left when that one stops
	RunRunning   RunStatus = "running" // left when the agent answers, fails or pauses, or is cancelled
	RunPaused    RunStatus = "paused"  // left for RunResumed, RunExpired or RunDismissed
	RunCompleted RunStatus = "completed"
	RunFailed    RunStatus = "failed"    // left for RunRunning by a retry
	RunResumed   RunStatus = "resumed"   // has a continuation
	RunExpired   RunStatus = "expired"   // has a continuation
	RunDismissed RunStatus = "dismissed" // has none
)

// AtWork reports whether the run will move on without a person.
func (s RunStatus) AtWork() bool { return s == RunQueued || s == RunRunning }

// Run is the agent working until it answers, fails or pauses. Its JSON is the
// run object of the API.
type Run struct {
	ID             string    `json:"id"`
	ConversationID string    `json:"conversation_id"`
	Agent          string    `json:"agent"`
	Requester      string    `json:"requester"`
	Via            string    `json:"via"` // the application that acts for the requester
	Status         RunStatus `json:"status"`
	Text           string    `json:"text"`
	Calls          []Call    `json:"calls"` // those that it proposed or carried out
	ExpiresAt      time.Time `json:"expires_at"`
	ResumedFrom    string    `json:"resumed_from"`
	ContinuedBy    string    `json:"continued_by"`
	Error          string    `json:"error"`
	Model          string    `json:"model"` // provider/model
	Usage          Usage     `json:"usage"`
	ChoiceIgnored  bool      `json:"tool_choice_ignored"` // the model did not obey a forced choice

	Profile    Profile    `json:"-"`
	CreatedAt  time.Time  `json:"-"`
	ToolChoice ToolChoice `json:"-"`
	Setup      string     `json:"-"` // hash of the instructions and tool declarations in use
	Steps      int        `json:"-"` // model responses since the user's message, across continuations
	OpenStep   int        `json:"-"` // the step whose calls are not through yet; 0 if none
	Restored   bool       `json:"-"` // a restore may have lost what it went on to do
	Retries    int        `json:"-"` // tells a request that was cancelled from the one that follows it
}

// WhyCancelled is the error of a run that its requester stopped.
const WhyCancelled = "It was stopped before the agent had answered."

// Cancellable reports whether the run waits for nothing but the model, or for its turn to ask.
func (r Run) Cancellable() bool { return r.Status.AtWork() && r.OpenStep == 0 }

// Awaits reports whether the run still wants the response that was asked for when it was as in asked.
func (r Run) Awaits(asked Run) bool {
	return r.Status == RunRunning && r.Steps == asked.Steps && r.Retries == asked.Retries
}

// Question names the request to the model that the run waits on. It is empty if there is none.
func (r Run) Question() string {
	if r.Status != RunRunning || r.OpenStep > 0 {
		return ""
	}
	return fmt.Sprintf("%s/%d/%d", r.ID, r.Steps, r.Retries)
}

// LatestFailure returns the last run that has failed since the user's latest message.
// Continuations of earlier pauses may have followed it. The runs are in order.
func LatestFailure(runs []Run) (Run, bool) {
	for _, r := range slices.Backward(runs) {
		if r.Status == RunFailed {
			return r, true
		}
		if r.ResumedFrom == "" {
			break
		}
	}
	return Run{}, false
}

// OwnedBy reports whether the actor is the requester or acts for them.
func (r Run) OwnedBy(a Actor) bool { return a.owns(r.Agent, r.Requester, r.Via) }

// PendingApprovals returns the run's undecided calls.
func (r Run) PendingApprovals() []Call {
	var pending []Call
	for _, c := range r.Calls {
		if c.Decision == Pending {
			pending = append(pending, c)
		}
	}
	return pending
}

// MarshalJSON implements json.Marshaler.
func (r Run) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	err := r.WriteJSON(&text)
	return text.Bytes(), err
}

// WriteJSON writes the calls one at a time, since their results may be many megabytes together.
func (r Run) WriteJSON(w io.Writer) error {
	return r.WriteWithCalls(w, Each(r.PendingApprovals()), Each(r.Calls))
}

// WriteWithCalls is WriteJSON with calls that are read as they are written.
// It writes what is absent as null, and empty lists as empty.
func (r Run) WriteWithCalls(w io.Writer, pending, calls iter.Seq2[Call, error]) error {
	type plain Run
	head := struct {
		plain
		Calls       []Call     `json:"calls,omitempty"`
		Via         *string    `json:"via"`
		ExpiresAt   *time.Time `json:"expires_at"`
		ResumedFrom *string    `json:"resumed_from"`
		ContinuedBy *string    `json:"continued_by"`
		Error       *string    `json:"error"`
	}{plain(r), nil, OrNull(r.Via), OrNull(r.ExpiresAt), OrNull(r.ResumedFrom), OrNull(r.ContinuedBy), OrNull(r.Error)}
	return WriteObject(w, Members(head), List("pending_approvals", pending, WriteCall), List("calls", calls, WriteCall))
}

// ChoiceMode says whether the model may or must call tools.
type ChoiceMode string

// The modes. The zero mode leaves it to the provider.
const (
	ChoiceAuto     ChoiceMode = "auto"
	ChoiceNone     ChoiceMode = "none"
	ChoiceRequired ChoiceMode = "required"
	ChoiceTool     ChoiceMode = "tool"
)

// ToolChoice is a mode and, for ChoiceTool, the tool's name.
type ToolChoice struct {
	Mode ChoiceMode
	Tool string
}

// Forced reports whether the model must call a tool.
func (c ToolChoice) Forced() bool { return c.Mode == ChoiceRequired || c.Mode == ChoiceTool }

// IsRunID reports whether the text is meant as the id of a run.
func IsRunID(text string) bool { return strings.HasPrefix(text, "run_") }
