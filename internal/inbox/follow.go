package inbox

import (
	"context"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Follower reads a conversation again and again for one reader. After the first
// reading, the work depends on what is open or has changed, not on its length.
type Follower struct {
	inbox        *Inbox
	actor        approval.Actor
	conversation approval.Conversation
	mark         store.Mark        // of the last reading
	reach        store.NumberedRun // for a reviewer, the last run that they may read
	overtaken    bool              // the last reading left out runs beyond that
}

// Follow returns a Follower of a conversation that the actor may read.
func (b *Inbox) Follow(ctx context.Context, a approval.Actor, id string) (*Follower, error) {
	c, err := b.Conversation(ctx, a, id)
	return &Follower{inbox: b, actor: a, conversation: c, mark: store.NoChanges()}, err
}

// Conversation is the one that is followed.
func (f *Follower) Conversation() approval.Conversation { return f.conversation }

// Reading is what may be new to the reader. A run or call may come again unchanged, and so
// may a step when a reviewer's reach grows. A run that has stopped lacks none of its steps or calls.
type Reading struct {
	Runs  []approval.Run // without their calls; always with those that are open
	Steps Stream[approval.Message]
	Calls Stream[approval.Call]
}

// Read first returns the open and latest runs with their steps and calls, and from then on what has changed.
func (f *Follower) Read(ctx context.Context, p *policy.Snapshot) (Reading, error) {
	runs, now, err := f.inbox.db.RunsSince(ctx, f.conversation.ID, f.mark)
	if err != nil {
		return Reading{}, err
	}
	if len(runs) == 0 {
		return Reading{}, approval.ErrNoSuch("conversation")
	}
	readable := store.Readable{ConversationID: f.conversation.ID, LastRun: End}
	if !f.conversation.OwnedBy(f.actor) && !p.Roles.Audits(f.actor) {
		if runs, err = f.withinReach(ctx, p, runs); err != nil {
			return Reading{}, err
		}
		readable.LastRun = f.reach.Seq
	}
	var reading Reading
	for _, run := range runs {
		reading.Runs = append(reading.Runs, run.Run)
	}
	if reading.Steps, err = f.steps(ctx, readable, now); err != nil {
		return Reading{}, err
	}
	calls, err := f.calls(ctx, readable, reading.Runs, now)
	reading.Calls, f.mark = f.inbox.streamCalls(ctx, p, f.actor, calls, f.inbox.db.CallsOf), now
	return reading, err
}

func (f *Follower) first() bool { return f.mark == store.NoChanges() }

func (f *Follower) steps(ctx context.Context, r store.Readable, now store.Mark) (_ Stream[approval.Message], err error) {
	db, after := f.inbox.db, f.mark.Message
	if f.first() {
		if after, err = db.LastUserMessage(ctx, r.ConversationID, now.Message); err != nil {
			return nil, store.Missing(err, "conversation")
		}
	}
	stubs, err := db.StepStubs(ctx, r, after, now.Message)
	messages := stream(ctx, stubs, func(ctx context.Context, batch []store.Stub) ([]approval.Message, error) {
		return db.MessagesBetween(ctx, r, int(batch[0].Key), int(batch[len(batch)-1].Key))
	})
	return only(messages, func(m approval.Message) bool { return m.Speaker == approval.SpeakerAssistant && m.Text != "" }), err
}

func (f *Follower) calls(ctx context.Context, r store.Readable, runs []approval.Run, now store.Mark) ([]store.Stub, error) {
	if !f.first() {
		return f.inbox.db.CallsSince(ctx, r, f.mark, now.Message)
	}
	ids := []string{}
	for _, run := range runs {
		ids = append(ids, run.ID, run.ResumedFrom)
	}
	return f.inbox.db.PresentCalls(ctx, r, ids, now.Message)
}

// WithCalls returns one of a reading's runs with its calls as they are now.
func (f *Follower) WithCalls(ctx context.Context, p *policy.Snapshot, run approval.Run) (StreamedRun, error) {
	stubs, err := f.inbox.db.RunCallStubs(ctx, run.ConversationID, run.ID, run.ResumedFrom)
	return f.inbox.streamed(ctx, p, f.actor, run, stubs, f.inbox.db.CallsOf), err
}

// withinReach returns those of the runs that a reviewer may read. At first their last one is always among them.
func (f *Follower) withinReach(ctx context.Context, p *policy.Snapshot, runs []store.NumberedRun) ([]store.NumberedRun, error) {
	before := f.reach.Seq
	if err := f.moveReach(ctx, p, runs); err != nil {
		return nil, err
	}
	if f.overtaken && f.reach.Seq > before { // what was left out has not changed since, but is new to them
		f.mark = store.NoChanges()
	}
	f.overtaken = runs[len(runs)-1].Seq > f.reach.Seq
	runs = slices.DeleteFunc(runs, func(r store.NumberedRun) bool { return r.Seq > f.reach.Seq })
	if f.first() && f.overtaken && !slices.ContainsFunc(runs, func(r store.NumberedRun) bool { return r.ID == f.reach.ID }) {
		runs = append(runs, f.reach)
	}
	return runs, nil
}

// moveReach goes through the whole conversation only at first, or when the reviewer has lost their last run.
func (f *Follower) moveReach(ctx context.Context, p *policy.Snapshot, runs []store.NumberedRun) error {
	if f.reach.Seq == 0 {
		return f.findReach(ctx, p)
	}
	for _, run := range slices.Backward(append([]store.NumberedRun{f.reach}, runs...)) {
		if run.Seq < f.reach.Seq {
			continue
		}
		if err := f.maySee(ctx, p, run.Run); approval.CodeOf(err) != approval.NotFound {
			f.reach = run
			return err
		}
	}
	return f.findReach(ctx, p)
}

// Check refuses a reviewer who has lost the last run of the latest reading, as they may by an edit while it is gone through.
func (f *Follower) Check(ctx context.Context, p *policy.Snapshot) error {
	if f.reach.Seq == 0 {
		return nil
	}
	return f.maySee(ctx, p, f.reach.Run)
}

func (f *Follower) maySee(ctx context.Context, p *policy.Snapshot, run approval.Run) error {
	stubs, err := f.inbox.db.RunCallStubs(ctx, run.ConversationID, run.ID, run.ResumedFrom)
	if err != nil {
		return err
	}
	return maySee(p, f.actor, run, stream(ctx, stubs, f.inbox.db.CallsOf))
}

func (f *Follower) findReach(ctx context.Context, p *policy.Snapshot) error {
	seq, err := f.inbox.lastReadableRun(ctx, p, f.actor, f.conversation)
	if err != nil {
		return err
	}
	last, err := f.inbox.db.RunsOf(ctx, f.conversation.ID, []store.Stub{{Key: int64(seq)}})
	if err != nil {
		return err
	}
	if len(last) == 0 { // it has just been erased
		return approval.ErrNoSuch("conversation")
	}
	f.reach = store.NumberedRun{Run: last[0], Seq: seq}
	return nil
}
