package inbox

import (
	"context"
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
func (b *Inbox) Conversations(ctx context.Context, a approval.Actor) ([]approval.Conversation, error) {
	return b.db.Conversations(ctx, a.Email, conversationsListed)
}

// Conversation returns what the actor may see of a conversation. For a
// reviewer it ends with the continuation of the last call in their charge.
func (b *Inbox) Conversation(ctx context.Context, a approval.Actor, id string) (Transcript, error) {
	p := b.policy.Snapshot()
	conversation, err := b.db.Conversation(ctx, approval.Name(id))
	if err != nil {
		return Transcript{}, store.Missing(err, "conversation")
	}
	lastRun, err := b.lastReadableRun(ctx, p, a, conversation)
	if err != nil {
		return Transcript{}, err
	}
	// Runs are read first, so that one that has stopped never lacks its messages or calls.
	runs, err := b.db.Runs(ctx, conversation.ID)
	if err != nil {
		return Transcript{}, err
	}
	messages, err := b.db.Messages(ctx, conversation.ID)
	if err != nil {
		return Transcript{}, err
	}
	calls, err := b.db.ConversationCalls(ctx, conversation.ID)
	if err != nil {
		return Transcript{}, err
	}
	calls, err = b.shown(ctx, p, a, calls)
	return assemble(conversation, runs[:min(lastRun, len(runs))], messages, calls), err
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
