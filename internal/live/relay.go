package live

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
)

// These keep a packet under NOTIFY's 8000 bytes, however JSON escapes it.
const (
	topicsInPacket = 100
	textInPacket   = 1200
)

// relayPause gathers a busy server's changes into few round trips.
const relayPause = 25 * time.Millisecond

// packet is what one replica tells the others.
type packet struct {
	From         string  `json:"from"`
	Topics       []Topic `json:"topics,omitempty"`
	Conversation string  `json:"conversation,omitempty"` // whose draft continues with Text at Offset
	Question     string  `json:"question,omitempty"`
	Offset       int     `json:"offset,omitempty"`
	Text         string  `json:"text,omitempty"`
}

// outbox is what the other replicas have not heard yet.
type outbox struct {
	id     string
	ready  chan struct{}
	topics map[Topic]struct{}
	drafts map[string]int // the offset from which each draft is news
}

func (o *outbox) addTopic(t Topic) {
	if o != nil {
		o.topics[t] = struct{}{}
		signal(o.ready)
	}
}

func (o *outbox) addDraft(conversationID string, before, after draft) {
	if o == nil {
		return
	}
	if after.question != before.question || !strings.HasPrefix(after.text, before.text) {
		o.drafts[conversationID] = 0
	} else if _, waiting := o.drafts[conversationID]; !waiting {
		o.drafts[conversationID] = len(before.text)
	}
	signal(o.ready)
}

// Relay carries a hub's news to and from other processes.
type Relay struct {
	hub *Hub
	out *outbox
}

// NewRelay makes the hub keep its news for Next.
func NewRelay(h *Hub) *Relay {
	out := &outbox{id: rand.Text(), ready: make(chan struct{}, 1), topics: map[Topic]struct{}{}, drafts: map[string]int{}}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outbox = out
	return &Relay{h, out}
}

// Next waits for news, and returns it as payloads for the other relays'
// Receive. Once ctx is done it returns what is left without waiting.
func (r *Relay) Next(ctx context.Context) ([]string, error) {
	select {
	case <-ctx.Done():
	case <-r.out.ready:
		time.Sleep(relayPause)
	}
	var payloads []string
	for _, p := range r.take() {
		payload, err := json.Marshal(p)
		if err != nil {
			return nil, fmt.Errorf("encode live update: %w", err)
		}
		payloads = append(payloads, string(payload))
	}
	return payloads, nil
}

func (r *Relay) take() []packet {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	var packets []packet
	for topics := range slices.Chunk(slices.Collect(maps.Keys(r.out.topics)), topicsInPacket) {
		packets = append(packets, packet{From: r.out.id, Topics: topics})
	}
	for id, offset := range r.out.drafts {
		question, text := r.hub.drafts[id].question, r.hub.drafts[id].text
		offset = min(offset, len(text))
		for more := true; more; more = offset < len(text) {
			piece := approval.Prefix(text[offset:], textInPacket)
			packets = append(packets, packet{From: r.out.id, Conversation: id, Question: question, Offset: offset, Text: piece})
			offset += max(len(piece), 1)
		}
	}
	clear(r.out.topics)
	clear(r.out.drafts)
	return packets
}

// Receive applies another relay's payload.
func (r *Relay) Receive(payload string) error {
	var p packet
	if err := json.Unmarshal([]byte(payload), &p); err != nil {
		return fmt.Errorf("decode live update: %w", err)
	}
	if p.From == r.out.id {
		return nil
	}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	for _, t := range p.Topics {
		r.hub.wake(t)
	}
	// After a gap the draft stands still until the finished message replaces it.
	known := r.hub.drafts[p.Conversation]
	follows := p.Offset == 0 || p.Question == known.question && p.Offset <= len(known.text)
	if p.Conversation != "" && follows {
		r.hub.setDraft(p.Conversation, draft{p.Question, known.text[:p.Offset] + p.Text})
	}
	return nil
}
