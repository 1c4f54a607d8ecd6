package approval

import (
	"encoding/json"
	"time"
)

// Conversation is one requester's history with one agent. It only grows.
type Conversation struct {
	ID        string
	Agent     string
	Requester string
	Via       string
	Title     string // the start of the first message
	CreatedAt time.Time
	UpdatedAt time.Time // of the latest user message or news
	Unseen    bool      // it has news that the requester has not looked at
}

// OwnedBy reports whether the actor is the requester or acts for them.
func (c Conversation) OwnedBy(a Actor) bool { return a.owns(c.Agent, c.Requester, c.Via) }

// Speaker is who wrote a message.
type Speaker string

// The speakers.
const (
	SpeakerUser      Speaker = "user"
	SpeakerAssistant Speaker = "assistant"
	SpeakerGate      Speaker = "gate" // tells the model how calls ended that it knew only as waiting, or with another outcome
)

// Message is one entry of a conversation. An assistant's message is a step.
type Message struct {
	Seq       int // from 1
	RunID     string
	Speaker   Speaker
	Text      string
	CreatedAt time.Time

	Model   string          // provider/model that wrote the step
	Setup   string          // see Run.Setup
	Native  json.RawMessage // the step in the provider's own JSON, never rewritten
	Calls   []ModelCall
	Results []ModelResult // one for each call, written once; nil until then
}

// ModelCall is a call as the model wrote it.
type ModelCall struct {
	CallID     string `json:"call_id"`     // ours
	ProviderID string `json:"provider_id"` // may be empty or repeated
	Name       string `json:"name"`
	Arguments  string `json:"arguments"`
}

// ModelResult is what the model is told of a call.
type ModelResult struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}
