package slacktest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

const (
	triggerLife     = 3 * time.Second
	responseURLLife = 30 * time.Minute
	responseURLUses = 5
)

// Interaction is a press or a submission that was sent to the app.
type Interaction struct {
	Acked  bool
	Errors map[string]string // what the app found wrong with a submission, by block_id

	envelope frame
}

// press is what a trigger_id and its response_url allow.
type press struct {
	userID    string
	message   Message
	at        time.Time
	exchanged bool
	responses int
}

type wirePayload struct {
	Type        string        `json:"type"`
	AppID       string        `json:"api_app_id"`
	Team        wireRef       `json:"team"`
	User        wireRef       `json:"user"`
	TriggerID   string        `json:"trigger_id"`
	ResponseURL string        `json:"response_url,omitempty"`
	Channel     wireRef       `json:"channel,omitzero"`
	Container   wireContainer `json:"container,omitzero"`
	Message     *wireMessage  `json:"message,omitempty"`
	Actions     []wireAction  `json:"actions,omitempty"`
	View        *wireView     `json:"view,omitempty"`
}

type wireRef struct {
	ID     string `json:"id"`
	TeamID string `json:"team_id,omitempty"`
}

type wireContainer struct {
	Type      string `json:"type"`
	MessageTS string `json:"message_ts"`
	ChannelID string `json:"channel_id"`
}

type wireMessage struct {
	Type     string            `json:"type"`
	User     string            `json:"user"`
	BotID    string            `json:"bot_id"`
	TS       string            `json:"ts"`
	ThreadTS string            `json:"thread_ts,omitempty"`
	Blocks   []json.RawMessage `json:"blocks"`
}

type wireAction struct {
	Type     string     `json:"type"`
	ActionID string     `json:"action_id"`
	BlockID  string     `json:"block_id"`
	Text     textObject `json:"text"`
	Value    string     `json:"value,omitempty"`
	ActionTS string     `json:"action_ts"`
}

// Press presses a button, confirms if it asks, and waits for the acknowledgement. The message may be stale or someone
// else's. If the app is not connected, Press waits for that first.
func (s *Server) Press(userID string, m Message, actionID string) Interaction {
	b := find(m.Buttons, func(b Button) bool { return b.ActionID == actionID })
	if b == nil {
		s.fault("no button %q in the message %q", actionID, m.Text())
		return Interaction{}
	}
	s.awaitConnection()
	s.mu.Lock()
	envelope := s.newEnvelope("block_actions", userID)
	p := envelope.Payload
	p.ResponseURL = s.origin + "/actions/" + p.TriggerID
	p.Channel = wireRef{ID: m.Channel}
	p.Container = wireContainer{Type: "message", MessageTS: m.TS, ChannelID: m.Channel}
	p.Message = &wireMessage{Type: "message", User: botUserID, BotID: botID, TS: m.TS, ThreadTS: m.ThreadTS, Blocks: m.blocks}
	p.Actions = []wireAction{{
		Type: "button", ActionID: b.ActionID, BlockID: b.BlockID, Value: b.Value, ActionTS: s.newTS(),
		Text: textObject{Type: "plain_text", Text: b.Label},
	}}
	s.presses[p.TriggerID] = &press{userID: userID, message: m, at: time.Now()}
	s.mu.Unlock()
	return s.interact(envelope)
}

// Redeliver sends the very same envelope again, on the next connection.
func (s *Server) Redeliver(i Interaction) Interaction {
	s.awaitConnection()
	return s.interact(i.envelope)
}

func (s *Server) interact(envelope frame) Interaction {
	response, acked := s.deliver(envelope)
	i := Interaction{Acked: acked, envelope: envelope}
	switch {
	case acked && envelope.AcceptsResponse:
		i.Errors = s.finishSubmission(envelope.Payload.View.ID, response)
	case len(response) > 0:
		s.fault("the acknowledgement of a press takes no payload: %s", response)
	}
	return i
}

func (s *Server) newEnvelope(kind, userID string) frame {
	p := &wirePayload{Type: kind, AppID: appID, Team: wireRef{ID: TeamID}, User: wireRef{ID: userID}, TriggerID: s.newID("trigger")}
	if u := s.user(userID); u != nil {
		p.User.TeamID = u.TeamID
	}
	return frame{Type: "interactive", EnvelopeID: s.newID("envelope"), Payload: p}
}

func (s *Server) respond(args url.Values) answer {
	p := s.presses[args.Get("trigger_id")]
	switch {
	case p == nil || time.Since(p.at) > responseURLLife:
		return answer{Error: "expired_url", status: http.StatusNotFound}
	case p.responses == responseURLUses:
		return answer{Error: "used_url", status: http.StatusNotFound}
	}
	p.responses++
	args.Del("parse") // It is not documented here, and is reported to do nothing.
	switch {
	case args.Get("delete_original") == "true":
		s.delete(p.message.TS)
		return answer{}
	case args.Get("replace_original") != "false": // Developers report that leaving it out replaces too.
		return s.replace(p.message.Channel, p.message.TS, args)
	case args.Get("response_type") == "in_channel":
		args.Set("channel", p.message.Channel)
		return s.postMessage(args)
	}
	return s.showOnlyTo(p.userID, p.message.Channel, args)
}
