package approval

import (
	"encoding/json"
	"time"
)

// EventType names what an audit event records.
type EventType string

// Events in the life of a call. Each holds the whole call as the change left it.
const (
	EventProposed     EventType = "call.proposed" // with its verdict
	EventReviewed     EventType = "call.reviewed"
	EventExpired      EventType = "call.expired"
	EventWithdrawn    EventType = "call.withdrawn"
	EventStarted      EventType = "call.started" // once for each attempt
	EventAccepted     EventType = "call.accepted"
	EventFinished     EventType = "call.finished"
	EventSettled      EventType = "call.settled"
	EventCorrected    EventType = "call.corrected"
	EventWarned       EventType = "call.warned" // a pending call, after a restore
	EventEscalated    EventType = "call.escalated"
	EventCommented    EventType = "call.commented"
	EventStandingUsed EventType = "standing.used" // follows the proposal of a call that it approved; Data is the Standing
)

// Events about authority that a person hands on. They name no requester, so an erasure leaves them.
const (
	EventLoanGiven     EventType = "delegation.given" // Data is the Loan
	EventLoanEnded     EventType = "delegation.ended" // only if it ends early
	EventStandingGiven EventType = "standing.given"   // Data is the Standing, without whom it is for
	EventStandingEnded EventType = "standing.ended"   // only if it ends early
)

// Events about access.
const (
	EventRefused         EventType = "decision.refused"
	EventSignedIn        EventType = "user.signed_in"
	EventUserAdded       EventType = "user.added"
	EventRolesChanged    EventType = "user.roles_changed"
	EventUserDisabled    EventType = "user.disabled"
	EventUserEnabled     EventType = "user.enabled"
	EventPasswordChanged EventType = "user.password_changed"
	EventTokenCreated    EventType = "token.created"
	EventTokenRevoked    EventType = "token.revoked"
	EventConfigured      EventType = "config.changed"
	EventStopped         EventType = "stop.placed"
	EventLifted          EventType = "stop.lifted"
	EventExported        EventType = "log.exported"
	EventErased          EventType = "log.erased"
	EventKeyRotated      EventType = "log.key_rotated" // Data is a proof.Rotation, with its signatures
	EventRestored        EventType = "log.restored"
)

// CommandLine is the actor of whatever is done on the server's command line.
const CommandLine = "command line"

// Event is the content of an audit event: the part that can be erased.
type Event struct {
	Type    EventType       `json:"type"`
	At      time.Time       `json:"at"`
	Actor   string          `json:"actor,omitempty"`   // who did it; empty for the gate itself
	Subject string          `json:"subject,omitempty"` // the user, tool, agent or call that it was done to
	Detail  string          `json:"detail,omitempty"`  // in words
	Call    *Call           `json:"call,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"` // what else the type records, such as roles
}

// Text returns the event as it is stored and hashed.
func (e Event) Text() (string, error) {
	text, err := Marshal(e)
	return string(text), err
}
