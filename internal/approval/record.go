package approval

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Unsealed is the Seq of an event that is not in the Merkle tree yet.
const Unsealed = -1

// Envelope is the part of an audit event that is sealed and never erased. It
// names no requester.
type Envelope struct {
	Seq           int64     `json:"seq"` // its place in the Merkle tree
	ID            int64     `json:"id"`
	Type          EventType `json:"type"`
	At            time.Time `json:"at"`
	SealedAt      time.Time `json:"sealed_at"`
	CallID        string    `json:"call_id"`
	Agent         string    `json:"agent"`
	Tool          string    `json:"tool"`
	Rule          string    `json:"rule"`
	Decision      Decision  `json:"decision"`
	Outcome       Outcome   `json:"outcome"`
	Reviewer      string    `json:"reviewer"`
	ContentSHA256 string    `json:"content_sha256"`
}

var callID = regexp.MustCompile(`call_[0-9a-f]{32}`)

// CallIDIn returns the first id of a call that the text has, in any letter case, or "".
func CallIDIn(text string) string { return callID.FindString(strings.ToLower(text)) }

// Envelope returns what the event's envelope repeats of it.
func (e Event) Envelope() Envelope {
	env := Envelope{Type: e.Type, At: e.At}
	if c := e.Call; c != nil {
		env.CallID, env.Agent, env.Tool, env.Rule, env.Decision, env.Outcome = c.ID, c.Agent, c.Tool, c.Rule, c.Decision, c.Outcome
		// Verifiers of released packs expect a reviewer for these two types only.
		if (e.Type == EventReviewed || e.Type == EventSettled) && !c.BelongsTo(e.Actor) {
			env.Reviewer = e.Actor
		}
	} else if e.Type == EventRefused && CallIDIn(e.Subject) == e.Subject { // the subject is whatever was asked for
		env.CallID = e.Subject
	}
	return env
}

// HoldsCall reports whether the event is a change of a call.
func (e Envelope) HoldsCall() bool { return e.Decision != "" }

// Name identifies the event in a message.
func (e Envelope) Name() string {
	name := fmt.Sprintf("event id %d, seq %d, type %q", e.ID, e.Seq, e.Type)
	if e.Seq == Unsealed {
		name = fmt.Sprintf("unsealed event id %d, type %q", e.ID, e.Type)
	}
	if e.CallID != "" {
		name += fmt.Sprintf(", call %q", e.CallID)
	}
	return name
}

// Record is an audit event as it is stored.
type Record struct {
	Envelope
	Hashes []byte // once sealed: of its leaf, then of each subtree that it completes
	Salt   string
	Body   string // an Event's text; empty if erased or left out
	Last   bool   // in a walk for a pack: no later event holds the same call
}

// Intact reports whether the content is there and is what the envelope's hash names.
func (r Record) Intact() bool { return r.Body != "" && Hash(r.Salt, r.Body) == r.ContentSHA256 }

// Event decodes the content.
func (r Record) Event() (Event, error) {
	var e Event
	err := json.Unmarshal([]byte(r.Body), &e)
	return e, err
}

// LogFilter chooses calls from the log. An empty field does not narrow it.
type LogFilter struct {
	From     time.Time `json:"from,omitzero"` // of requested_at; both ends are inclusive
	To       time.Time `json:"to,omitzero"`
	Agent    string    `json:"agent,omitempty"`
	Tool     string    `json:"tool,omitempty"`
	Decision Decision  `json:"decision,omitempty"`
	Reviewer string    `json:"reviewer,omitempty"`
	Team     string    `json:"team,omitempty"`
}

// Covers reports whether the time is in the filter's period.
func (f LogFilter) Covers(t time.Time) bool {
	return (f.From.IsZero() || !t.Before(f.From)) && (f.To.IsZero() || !t.After(f.To))
}

// Narrows reports whether the filter asks for more than a period.
func (f LogFilter) Narrows() bool {
	return f.Agent != "" || f.Tool != "" || f.Decision != "" || f.Reviewer != "" || f.Team != ""
}

// LastingEvents lists the events that say who was entitled to what, which key signs, or why
// content is gone. They bear on every period, so every pack has their content.
func LastingEvents() []EventType {
	return []EventType{
		EventConfigured, EventUserAdded, EventRolesChanged, EventUserDisabled, EventUserEnabled, EventUserRemoved, EventErased,
		EventLoanGiven, EventLoanEnded, EventStandingGiven, EventStandingEnded, EventKeyRotated,
	}
}
