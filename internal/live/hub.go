// Package live wakes waiters and event streams after a commit, on this server
// and its replicas. A wake-up carries no data: the one woken reads the
// database again, with their own authority.
package live

import (
	"sync"

	"countersign/internal/approval"
)

// Topic names something that can change.
type Topic string

// The topics that are not about one record.
const (
	Inbox  Topic = "inbox"  // a held or unknown call, or a stop, changed
	Users  Topic = "users"  // an account, role, session or token changed
	Sealed Topic = "sealed" // events of the log were sealed
)

// Call is published when the call changes.
func Call(id string) Topic { return Topic("call:" + id) }

// Run is published when the run's status changes.
func Run(id string) Topic { return Topic("run:" + id) }

// Conversation is published when any of its messages, runs or calls changes.
func Conversation(id string) Topic { return Topic("conversation:" + id) }

// Chats is published when the requester's list of conversations changes.
func Chats(requester string) Topic { return Topic("chats:" + approval.Hash(requester)) }

// Doubt is published when one of the requester's calls comes into doubt, or out of it.
func Doubt(requester string) Topic { return Topic("doubt:" + approval.Hash(requester)) }

// Draft is published when the answer being written in the conversation grows.
func Draft(conversationID string) Topic { return Topic("draft:" + conversationID) }

// Hub connects those who publish with those who wait.
type Hub struct {
	mu     sync.Mutex
	subs   map[Topic]map[*Subscription]struct{}
	drafts map[string]draft // by conversation
	outbox *outbox          // nil without replicas
}

// NewHub returns a hub for one server.
func NewHub() *Hub {
	return &Hub{subs: map[Topic]map[*Subscription]struct{}{}, drafts: map[string]draft{}}
}

// Subscription receives on C after any of its topics is published. Wake-ups
// that come while it is busy merge into one.
type Subscription struct {
	C      chan struct{}
	hub    *Hub
	topics []Topic
}

// Subscribe starts listening. Do it before reading, so that no change falls between.
func (h *Hub) Subscribe(topics ...Topic) *Subscription {
	s := &Subscription{C: make(chan struct{}, 1), hub: h, topics: topics}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range topics {
		if h.subs[t] == nil {
			h.subs[t] = map[*Subscription]struct{}{}
		}
		h.subs[t][s] = struct{}{}
	}
	return s
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for _, t := range s.topics {
		delete(s.hub.subs[t], s)
		if len(s.hub.subs[t]) == 0 {
			delete(s.hub.subs, t)
		}
	}
}

// Publish wakes the topics' subscribers everywhere.
func (h *Hub) Publish(topics ...Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range topics {
		h.wake(t)
		h.outbox.addTopic(t)
	}
}

// WakeAll wakes every subscriber here, for when wake-ups may have been lost.
func (h *Hub) WakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for t := range h.subs {
		h.wake(t)
	}
}

func (h *Hub) wake(t Topic) {
	for s := range h.subs[t] {
		signal(s.C)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// draft is an answer being written. question names the request that it answers,
// since a draft outlasts its step by a moment, and by longer on a replica.
type draft struct{ question, text string }

// SetDraft shares the answer written so far. An empty text ends the question's draft.
func (h *Hub) SetDraft(conversationID, question, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before, after := h.drafts[conversationID], draft{question, text}
	if before != after && (text != "" || before.question == question) {
		h.setDraft(conversationID, after)
		h.outbox.addDraft(conversationID, before, after)
	}
}

func (h *Hub) setDraft(conversationID string, d draft) {
	if d.text == "" {
		delete(h.drafts, conversationID)
	} else {
		h.drafts[conversationID] = d
	}
	h.wake(Draft(conversationID))
}

// DraftOf returns the answer being written in the conversation, if any.
func (h *Hub) DraftOf(conversationID string) string {
	_, text := h.DraftWithQuestion(conversationID)
	return text
}

// DraftWithQuestion is DraftOf, with the question that SetDraft was given.
func (h *Hub) DraftWithQuestion(conversationID string) (question, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := h.drafts[conversationID]
	return d.question, d.text
}
