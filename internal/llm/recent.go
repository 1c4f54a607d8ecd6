package llm

import "slices"

// Recent gathers the end of a conversation, newest message first, and holds
// little more of it than a request can. A turn then costs the same however
// long the conversation has grown.
type Recent struct {
	room      int
	messages  []Message
	size      int // as they are held
	shortened int // with every result cut short
}

// NewRecent returns an empty history for the request.
func NewRecent(req Request) *Recent { return &Recent{room: req.room()} }

// Add takes the next older message, and reports whether more are wanted.
func (r *Recent) Add(m Message) bool {
	// The newer messages have had the first claim on the room for long results.
	results := m.results()
	cutLongest(results, max(r.room-r.size, len(results)*shortResult))
	r.messages = append(r.messages, m)
	r.size += size([]Message{m}, whole)
	r.shortened += size([]Message{m}, shortResult)
	// One turn too many is kept, so that Ask sees that something is left out.
	return m.Assistant || r.shortened <= r.room || !slices.ContainsFunc(r.messages[:len(r.messages)-1], startsTurn)
}

func startsTurn(m Message) bool { return !m.Assistant }

// Messages returns the history in order.
func (r *Recent) Messages() []Message {
	messages := slices.Clone(r.messages)
	slices.Reverse(messages)
	return messages
}
