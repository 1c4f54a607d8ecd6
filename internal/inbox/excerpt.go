package inbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// The size of an excerpt. It has one message at least, however long that is.
const (
	excerptBytes    = 128 << 10
	excerptMessages = 100
)

// mostRunsAtOnce bounds one step of a search through a conversation's runs.
const mostRunsAtOnce = 1024

// End comes after every message and run of a conversation.
const End = math.MaxInt32

// Excerpt is as much of a conversation as one page shows.
type Excerpt struct {
	Entries []Entry // their calls are briefs
	Held    []Entry // earlier steps, without their text: those that wait, have news, or are answered in Entries
	Earlier int     // asks for the messages before Entries; 0 if there are none
	Later   bool    // there are messages after Entries
}

// Entry is a user's message or a step. It has text, calls or both.
type Entry struct {
	Seq     int
	Speaker approval.Speaker
	Text    string
	Calls   []approval.Call
}

// Chat is a conversation as its requester goes on with it.
type Chat struct {
	approval.Conversation
	Runs    []approval.Run  // the open ones, and all since the user's latest message; in order, without their calls
	Waiting []approval.Call // the briefs of the calls that wait in its pauses
}

// LatestPause returns the id of the last run that is paused, or "".
func (c Chat) LatestPause() string {
	for _, run := range slices.Backward(c.Runs) {
		if run.Status == approval.RunPaused {
			return run.ID
		}
	}
	return ""
}

// Chat returns a conversation of the actor's own. Staff read one only beside its calls.
func (b *Inbox) Chat(ctx context.Context, a approval.Actor, id string) (Chat, error) {
	conversation, err := b.db.Conversation(ctx, approval.Name(id))
	if errors.Is(err, store.ErrNotFound) || err == nil && !conversation.OwnedBy(a) {
		return Chat{}, approval.Errorf(approval.NotFound, "You have no such conversation.")
	} else if err != nil {
		return Chat{}, err
	}
	chat := Chat{Conversation: conversation}
	if chat.Runs, err = b.db.LatestRuns(ctx, chat.ID); err != nil || chat.LatestPause() == "" {
		return chat, err
	}
	waiting, err := b.db.PausedBriefs(ctx, chat.ID)
	chat.Waiting = b.policy.Snapshot().Roles.AllShown(a, waiting)
	return chat, err
}

// ChatExcerpt is Chat with the latest messages before the given one, or before the End if that is 0.
func (b *Inbox) ChatExcerpt(ctx context.Context, a approval.Actor, id string, before int) (Chat, Excerpt, error) {
	// Runs are read first, so that one that has stopped never lacks its messages or calls.
	chat, err := b.Chat(ctx, a, id)
	if err != nil {
		return Chat{}, Excerpt{}, err
	}
	readable := store.Readable{ConversationID: chat.ID, LastRun: End}
	s, err := b.spanBefore(ctx, readable, cmp.Or(before, End))
	if err != nil {
		return Chat{}, Excerpt{}, err
	}
	excerpt, err := b.excerpt(ctx, readable, s)
	if err == nil {
		err = b.addCalls(ctx, a, chat.ID, s, &excerpt)
	}
	return chat, excerpt, err
}

// CallExcerpt returns messages of an inspected call's conversation, without their
// calls. If before is 0 they are the latest that still reach back to the call.
func (b *Inbox) CallExcerpt(ctx context.Context, a approval.Actor, c approval.Call, before int) (Excerpt, error) {
	if c.ConversationID == "" {
		return Excerpt{}, nil
	}
	conversation, err := b.db.Conversation(ctx, c.ConversationID)
	if errors.Is(err, store.ErrNotFound) { // it was erased
		return Excerpt{}, nil
	} else if err != nil {
		return Excerpt{}, err
	}
	lastRun, err := b.lastReadableRun(ctx, b.policy.Snapshot(), a, conversation)
	if err != nil {
		return Excerpt{}, err
	}
	readable := store.Readable{ConversationID: c.ConversationID, LastRun: lastRun}
	s, err := b.spanBefore(ctx, readable, cmp.Or(before, End))
	if err == nil && before == 0 && s.earlier && s.first >= c.Step {
		s, err = b.spanBefore(ctx, readable, c.Step+1)
	}
	if err != nil {
		return Excerpt{}, err
	}
	return b.excerpt(ctx, readable, s)
}

// lastReadableRun returns how many of a conversation's runs the actor may read, or
// refuses. For a reviewer they end with the continuation of the last call in their charge.
func (b *Inbox) lastReadableRun(ctx context.Context, p *policy.Snapshot, a approval.Actor, conversation approval.Conversation) (int, error) {
	if conversation.OwnedBy(a) || p.Roles.Audits(a) {
		return End, nil
	}
	// It is most often among the latest, so the search starts small.
	for before, limit := End, 4; ; limit = min(4*limit, mostRunsAtOnce) {
		runs, err := b.db.RunStubsBefore(ctx, conversation.ID, before, limit)
		if err != nil {
			return 0, err
		}
		if last, err := b.firstOverseen(ctx, p, a, runs); err != nil || last > 0 {
			return last, err
		}
		if len(runs) < limit {
			return 0, approval.ErrNoSuch("conversation")
		}
		before = int(runs[limit-1].Key)
	}
}

// firstOverseen returns the place of the first of the runs that has a call in the actor's charge or continues one that has, or 0.
func (b *Inbox) firstOverseen(ctx context.Context, p *policy.Snapshot, a approval.Actor, runs []store.Stub) (int, error) {
	var ids []string
	for _, run := range runs {
		ids = append(ids, run.ID, run.RunID)
	}
	overseen := map[string]bool{}
	err := b.db.VisitRunCalls(ctx, ids, func(c approval.Call) {
		overseen[c.RunID] = overseen[c.RunID] || p.Roles.May(a, authz.Oversee, c)
	})
	i := slices.IndexFunc(runs, func(run store.Stub) bool { return overseen[run.ID] || overseen[run.RunID] })
	if err != nil || i < 0 {
		return 0, err
	}
	return int(runs[i].Key), nil
}

// span is the messages from first to last, and whether there are others on either side.
type span struct {
	first, last    int
	earlier, later bool
}

// spanBefore chooses by size alone, so that no message is read in vain.
func (b *Inbox) spanBefore(ctx context.Context, r store.Readable, before int) (s span, err error) {
	sizes, err := b.db.MessageSizes(ctx, r, before, excerptMessages+1)
	if err != nil {
		return span{}, err
	}
	bytes := 0
	for i, size := range sizes {
		if bytes += size.Bytes; i > 0 && (bytes > excerptBytes || i == excerptMessages) {
			s.earlier = true
			break
		}
		s.first, s.last = size.Seq, sizes[0].Seq
	}
	if before == End {
		return s, nil
	}
	newest, err := b.db.MessageSizes(ctx, r, End, 1)
	s.later = len(newest) > 0 && newest[0].Seq > s.last
	return s, err
}

func (b *Inbox) excerpt(ctx context.Context, r store.Readable, s span) (Excerpt, error) {
	e := Excerpt{Later: s.later}
	if s.earlier {
		e.Earlier = s.first
	}
	messages, err := b.db.MessagesBetween(ctx, r, s.first, s.last)
	for _, m := range messages {
		e.Entries = append(e.Entries, Entry{Seq: m.Seq, Speaker: m.Speaker, Text: m.Text})
	}
	return e, err
}

func (b *Inbox) addCalls(ctx context.Context, a approval.Actor, conversationID string, s span, e *Excerpt) error {
	calls, err := b.db.StepBriefs(ctx, conversationID, s.first, s.last)
	if err == nil && s.earlier {
		var held []approval.Call
		held, err = b.db.HeldBefore(ctx, conversationID, s.first, s.last)
		calls = append(held, calls...)
	}
	if err != nil {
		return err
	}
	if calls, err = b.shown(ctx, b.policy.Snapshot(), a, calls); err != nil {
		return err
	}
	ofStep := map[int][]approval.Call{}
	for _, c := range calls {
		ofStep[c.Step] = append(ofStep[c.Step], c)
	}
	for _, step := range slices.Sorted(maps.Keys(ofStep)) {
		if step < s.first {
			e.Held = append(e.Held, Entry{Seq: step, Speaker: approval.SpeakerAssistant, Calls: ofStep[step]})
		}
	}
	for i, entry := range e.Entries {
		e.Entries[i].Calls = ofStep[entry.Seq]
	}
	e.Entries = slices.DeleteFunc(e.Entries, func(entry Entry) bool { return entry.Text == "" && len(entry.Calls) == 0 })
	return nil
}
