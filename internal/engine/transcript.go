package engine

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

const conversationsListed = 50

// Transcript is a conversation as far as the reader may see it.
type Transcript struct {
	approval.Conversation
	Entries []Entry
	Runs    []approval.Run // in order, with their calls
}

// Entry is a user's message or a step. It has text, calls or both.
type Entry struct {
	Seq     int
	RunID   string
	Speaker approval.Speaker
	Text    string
	At      time.Time
	Calls   []approval.Call
}

// Conversations returns the actor's own latest conversations.
func (e *Engine) Conversations(ctx context.Context, a approval.Actor) ([]approval.Conversation, error) {
	return e.db.Conversations(ctx, a.Email, conversationsListed)
}

// Conversation returns what the actor may see of a conversation. For a
// reviewer it ends with the continuation of the last call in their charge.
func (e *Engine) Conversation(ctx context.Context, a approval.Actor, id string) (Transcript, error) {
	conversation, err := e.db.Conversation(ctx, name(id))
	if err != nil {
		return Transcript{}, missing(err, "conversation")
	}
	return e.transcript(ctx, e.db.Queries, a, conversation)
}

func (e *Engine) transcript(ctx context.Context, q store.Queries, a approval.Actor, conversation approval.Conversation) (Transcript, error) {
	// Runs are read first, so that one that has stopped never lacks its messages or calls.
	runs, err := q.Runs(ctx, conversation.ID)
	if err != nil {
		return Transcript{}, err
	}
	messages, err := q.Messages(ctx, conversation.ID)
	if err != nil {
		return Transcript{}, err
	}
	calls, err := q.ConversationCalls(ctx, conversation.ID)
	if err != nil {
		return Transcript{}, err
	}
	if !conversation.BelongsTo(a.Email) && !e.audits(a) {
		if runs = runs[:e.horizon(a, runs, calls)]; len(runs) == 0 {
			return Transcript{}, notFound("conversation")
		}
	}
	return assemble(conversation, runs, messages, e.allShown(a, calls)), nil
}

// horizon returns how many of the runs a reviewer may read.
func (e *Engine) horizon(a approval.Actor, runs []approval.Run, calls []approval.Call) int {
	overseen := map[string]bool{}
	for _, c := range calls {
		overseen[c.RunID] = overseen[c.RunID] || e.oversees(a, c)
	}
	for i, run := range slices.Backward(runs) {
		if overseen[run.ID] || overseen[run.ResumedFrom] {
			return i + 1
		}
	}
	return 0
}

func assemble(conversation approval.Conversation, runs []approval.Run, messages []approval.Message, calls []approval.Call) Transcript {
	byID := map[string]*approval.Run{}
	for i := range runs {
		byID[runs[i].ID] = &runs[i]
	}
	ofStep := map[int][]approval.Call{}
	for _, c := range calls {
		run := byID[c.RunID]
		if run == nil {
			continue
		}
		ofStep[c.Step], run.Calls = append(ofStep[c.Step], c), append(run.Calls, c)
		if continuation := byID[run.ContinuedBy]; continuation != nil && c.Held() {
			continuation.Calls = append(continuation.Calls, c)
		}
	}
	t := Transcript{Conversation: conversation, Runs: runs}
	for _, m := range messages {
		if byID[m.RunID] != nil && m.Speaker != approval.SpeakerGate && (m.Text != "" || len(m.Calls) > 0) {
			t.Entries = append(t.Entries, Entry{m.Seq, m.RunID, m.Speaker, m.Text, m.CreatedAt, ofStep[m.Seq]})
		}
	}
	return t
}
