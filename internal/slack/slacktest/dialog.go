package slacktest

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Dialog is a modal as it was when the test asked for it.
type Dialog struct {
	Content
	Title           string
	CallbackID      string
	PrivateMetadata string

	userID string
	view   wireView
	inputs []inputBlock
}

type modal struct {
	Type            string            `json:"type"`
	Title           *textObject       `json:"title"`
	Submit          *textObject       `json:"submit"`
	Close           *textObject       `json:"close"`
	Blocks          []json.RawMessage `json:"blocks"`
	PrivateMetadata string            `json:"private_metadata"`
	CallbackID      string            `json:"callback_id"`
}

type wireView struct {
	modal
	ID     string `json:"id"`
	TeamID string `json:"team_id"`
	State  struct {
		Values map[string]map[string]wireValue `json:"values"` // by block_id, then action_id
	} `json:"state"`
}

type wireValue struct {
	Type  string  `json:"type"`
	Value *string `json:"value"` // null when left empty
}

// Dialogs returns the modals that the user has open, oldest first.
func (s *Server) Dialogs(userID string) []Dialog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return filter(s.dialogs, func(d Dialog) bool { return d.userID == userID })
}

// Submit types the text into the dialog's inputs, submits it and waits for the acknowledgement, which closes the dialog
// unless it brings errors or an update. Text that the dialog would not let a person submit is a fault.
func (s *Server) Submit(userID string, d Dialog, text string) Interaction {
	view := d.view
	view.State.Values = map[string]map[string]wireValue{}
	for _, input := range d.inputs {
		if !input.accepts(text) {
			s.fault("the input %q does not take %d characters", input.BlockID, utf8.RuneCountInString(text))
			return Interaction{}
		}
		value := wireValue{Type: input.Element.Type}
		if text != "" {
			value.Value = &text
		}
		view.State.Values[input.BlockID] = map[string]wireValue{cmp.Or(input.Element.ActionID, "generated"): value}
	}
	s.awaitConnection()
	s.mu.Lock()
	envelope := s.newEnvelope("view_submission", userID)
	s.mu.Unlock()
	envelope.Payload.View, envelope.AcceptsResponse = &view, true
	return s.interact(envelope)
}

func (b inputBlock) accepts(text string) bool {
	if text == "" {
		return b.Optional
	}
	n, e := utf8.RuneCountInString(text), b.Element
	return n >= e.MinLength && (e.MaxLength == nil || n <= *e.MaxLength)
}

func (s *Server) openView(args url.Values) answer {
	d := Dialog{view: wireView{ID: s.newID("V"), TeamID: TeamID}}
	if problems := d.write([]byte(args.Get("view"))); problems != "" {
		return malformed("invalid_arguments", "%s", problems)
	}
	p := s.presses[args.Get("trigger_id")]
	switch {
	case p == nil:
		return malformed("invalid_trigger_id", "%q", args.Get("trigger_id"))
	case p.exchanged:
		return answer{Error: "exchanged_trigger_id"}
	case time.Since(p.at) > triggerLife:
		return answer{Error: "expired_trigger_id"}
	}
	p.exchanged, d.userID = true, p.userID
	s.dialogs = append(s.dialogs, d)
	return answer{View: &d.view}
}

// write gives the dialog the view's content, and says what is wrong with it.
func (d *Dialog) write(view []byte) (problems string) {
	var r blockReader
	var m modal
	r.decode(view, &m)
	r.require(m.Type == "modal", "unknown view type %q", m.Type)
	r.require(m.Blocks != nil, "blocks is missing")
	r.blocks(m.Blocks, 100)
	r.length("private_metadata", m.PrivateMetadata, 3000)
	r.length("callback_id", m.CallbackID, 255)
	d.Title = r.plainText("title", m.Title, 24)
	if m.Submit != nil || len(r.inputs) > 0 {
		r.plainText("submit", m.Submit, 24)
	}
	if m.Close != nil {
		r.plainText("close", m.Close, 24)
	}
	d.Content, d.CallbackID, d.PrivateMetadata = r.Content, m.CallbackID, m.PrivateMetadata
	d.view.modal, d.inputs = m, r.inputs
	return strings.Join(r.problems, "; ")
}

// finishSubmission does what the acknowledgement of a submission asks, and returns the errors that it shows.
func (s *Server) finishSubmission(viewID string, payload json.RawMessage) map[string]string {
	var response struct {
		Action string `json:"response_action"`
		Errors map[string]string
		View   json.RawMessage
	}
	var r blockReader
	if len(payload) > 0 {
		r.decode(payload, &response)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	submitted := func(d Dialog) bool { return d.view.ID == viewID }
	switch d := find(s.dialogs, submitted); {
	case d == nil: // An earlier submission closed it.
	case response.Action == "" || response.Action == "clear":
		s.dialogs = slices.DeleteFunc(s.dialogs, submitted)
	case response.Action == "update":
		problems := d.write(response.View)
		r.require(problems == "", "%s", problems)
	case response.Action == "errors":
		for id := range response.Errors {
			r.require(slices.ContainsFunc(d.inputs, func(b inputBlock) bool { return b.BlockID == id }), "no input is named %q", id)
		}
	default:
		r.require(false, "unknown response_action %q", response.Action)
	}
	for _, problem := range r.problems {
		s.faults = append(s.faults, "the answer to view_submission: "+problem)
	}
	return response.Errors
}
