package slacktest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	maxSockets   = 10
	ackTimeout   = 3 * time.Second
	pingInterval = 5 * time.Second
	// connectTimeout is how long an interaction waits for the app to connect. Slack would not wait; a test need not race.
	connectTimeout = 15 * time.Second
)

// socket is a Socket Mode connection. The server's lock guards its fields and its writes.
type socket struct {
	conn    *websocket.Conn
	ended   chan struct{}
	retired bool                              // Slack has ended it, or said that it will
	waiting map[string][]chan json.RawMessage // for acknowledgements, by envelope_id
}

type frame struct {
	Type            string       `json:"type"`
	Reason          string       `json:"reason,omitempty"`
	Connections     int          `json:"num_connections,omitempty"`
	EnvelopeID      string       `json:"envelope_id,omitempty"`
	Payload         *wirePayload `json:"payload,omitempty"`
	AcceptsResponse bool         `json:"accepts_response_payload,omitempty"`
}

// Connections counts the sockets that take envelopes. One that was told to disconnect no longer does.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.liveSockets())
}

// Disconnect asks the app to replace each of its connections, as Slack does every few hours.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.liveSockets() {
		c.retired = true
		c.send(frame{Type: "disconnect", Reason: "refresh_requested"})
	}
}

// Drop closes every connection without a word.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.sockets {
		c.retired = true
		c.close()
	}
}

func (s *Server) liveSockets() []*socket {
	return filter(s.sockets, func(c *socket) bool { return !c.retired })
}

func (s *Server) openConnection(url.Values) answer {
	ticket := s.newID("ticket")
	s.tickets[ticket] = true
	return answer{URL: "ws" + strings.TrimPrefix(s.origin, "http") + "/link?ticket=" + ticket}
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	c := s.accept(w, r)
	if c == nil {
		return
	}
	go c.ping()
	for {
		_, raw, err := c.conn.ReadMessage()
		if err != nil {
			break
		}
		if !s.acknowledge(c, raw) {
			s.fault("the app sent %s, which acknowledges no envelope of this connection", raw)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == c })
	c.close()
	close(c.ended)
}

func (s *Server) accept(w http.ResponseWriter, r *http.Request) *socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket := r.URL.Query().Get("ticket")
	switch {
	case s.down:
		http.Error(w, "service_unavailable", http.StatusServiceUnavailable)
		return nil
	case !s.tickets[ticket]:
		http.Error(w, "unknown or used ticket", http.StatusUnauthorized)
		return nil
	}
	delete(s.tickets, ticket)
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil // Upgrade has answered.
	}
	c := &socket{conn: conn, ended: make(chan struct{}), waiting: map[string][]chan json.RawMessage{}}
	if len(s.sockets) == maxSockets {
		c.send(frame{Type: "disconnect", Reason: "too_many_websockets"})
		c.close()
		return nil
	}
	s.sockets = append(s.sockets, c)
	c.send(frame{Type: "hello", Connections: len(s.sockets)})
	return c
}

func (s *Server) acknowledge(c *socket, raw []byte) bool {
	var ack struct {
		EnvelopeID string `json:"envelope_id"`
		Payload    json.RawMessage
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if decodeStrictly(raw, &ack) != nil || len(c.waiting[ack.EnvelopeID]) == 0 {
		return false
	}
	waiting := c.waiting[ack.EnvelopeID]
	waiting[0] <- ack.Payload
	c.waiting[ack.EnvelopeID] = waiting[1:]
	return true
}

// deliver sends the envelope on the connection whose turn it is, and returns its acknowledgement's payload.
func (s *Server) deliver(envelope frame) (response json.RawMessage, acked bool) {
	ack := make(chan json.RawMessage, 1)
	c := s.dispatch(envelope, ack)
	if c == nil {
		s.fault("no connection was open for %s", envelope.Payload.Type)
		return nil, false
	}
	select {
	case response = <-ack:
		return response, true
	case <-c.ended:
	case <-time.After(ackTimeout):
	}
	if len(ack) > 0 {
		return <-ack, true
	}
	s.mu.Lock()
	excused := c.retired
	s.mu.Unlock()
	if !excused {
		s.fault("%s was not acknowledged within %v", envelope.Payload.Type, ackTimeout)
	}
	return nil, false
}

func (s *Server) dispatch(envelope frame, ack chan json.RawMessage) *socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	live := s.liveSockets()
	if len(live) == 0 {
		return nil
	}
	c := live[s.turn%len(live)]
	s.turn++
	c.waiting[envelope.EnvelopeID] = append(c.waiting[envelope.EnvelopeID], ack)
	c.send(envelope)
	return c
}

func (s *Server) awaitConnection() {
	for deadline := time.Now().Add(connectTimeout); s.Connections() == 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func (c *socket) ping() {
	for c.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingInterval)) == nil {
		select {
		case <-time.After(pingInterval):
		case <-c.ended:
			return
		}
	}
}

func (c *socket) send(f frame) {
	if c.conn.SetWriteDeadline(time.Now().Add(ackTimeout)) != nil || c.conn.WriteJSON(f) != nil {
		c.close()
	}
}

func (c *socket) close() {
	_ = c.conn.Close() // Either side may have closed it already.
}
