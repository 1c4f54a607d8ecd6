package inbox

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/policy"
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
	return b.transcript(ctx, b.policy.Snapshot(), a, id)
}

func (b *Inbox) transcript(ctx context.Context, p *policy.Snapshot, a approval.Actor, id string) (Transcript, error) {
	conversation, err := b.db.Conversation(ctx, approval.Name(id))
	if err != nil {
		return Transcript{}, store.Missing(err, "conversation")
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
	if !conversation.BelongsTo(a.Email) && !p.Roles.Audits(a) {
		if runs = runs[:horizon(p, a, runs, calls)]; len(runs) == 0 {
			return Transcript{}, approval.ErrNoSuch("conversation")
		}
	}
	calls, err = b.shown(ctx, p, a, calls)
	return assemble(conversation, runs, messages, calls), err
}

// horizon returns how many of the runs a reviewer may read.
func horizon(p *policy.Snapshot, a approval.Actor, runs []approval.Run, calls []approval.Call) int {
	overseen := map[string]bool{}
	for _, c := range calls {
		overseen[c.RunID] = overseen[c.RunID] || p.Roles.May(a, authz.Oversee, c)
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
