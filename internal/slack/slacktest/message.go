package slacktest

import (
	"encoding/json"
	"slices"
	"strings"
)

// Message is a message as it was when the test asked for it.
type Message struct {
	Content
	Channel  string
	TS       string
	ThreadTS string // its parent's TS, if it is a reply
	Updates  int
	Fallback string // the top-level text, as displayed

	blocks []json.RawMessage
}

// Content is what a person sees of a message or a dialog.
type Content struct {
	Buttons []Button

	lines  []string
	markup []string
}

// Text is the blocks' text, with entities decoded and a line for each text object but those of buttons.
// Without blocks, it is the top-level text.
func (c Content) Text() string { return strings.Join(c.lines, "\n") }

// Markup lists, as written, each piece that Slack may turn into a mention, a link, formatting or an emoji.
// It covers buttons, their confirmations and the top-level text too.
func (c Content) Markup() []string { return slices.Clone(c.markup) }

// Button is a button of an actions block.
type Button struct {
	ActionID string
	BlockID  string
	Label    string
	Value    string
	URL      string
	Style    string
	Confirm  bool // whether it asks before it acts
}

// Messages returns the user's direct messages without replies, oldest first.
func (s *Server) Messages(userID string) []Message {
	return s.under(directChannel(userID), "")
}

// Thread returns the replies to a message, oldest first.
func (s *Server) Thread(m Message) []Message {
	return s.under(m.Channel, m.TS)
}

func (s *Server) under(channel, threadTS string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return filter(s.messages, func(m Message) bool { return m.Channel == channel && m.ThreadTS == threadTS })
}

// Ephemerals returns what was shown to this user alone, by chat.postEphemeral or a response_url.
func (s *Server) Ephemerals(userID string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ephemerals[userID])
}

// Answers returns the Text of each of the user's Ephemerals.
func (s *Server) Answers(userID string) []string {
	var texts []string
	for _, m := range s.Ephemerals(userID) {
		texts = append(texts, m.Text())
	}
	return texts
}

// DeleteMessage removes a message, as an administrator or a retention policy can.
func (s *Server) DeleteMessage(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delete(m.TS)
}

func (s *Server) delete(ts string) {
	s.messages = slices.DeleteFunc(s.messages, func(m Message) bool { return m.TS == ts })
}
