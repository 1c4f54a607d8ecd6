package inbox

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// StreamedConversation is all that the reader may see of a conversation. Go
// through the runs first, so that one that has stopped never lacks its messages.
type StreamedConversation struct {
	approval.Conversation
	Runs     Stream[StreamedRun]
	Messages Stream[approval.Message] // what the user and the agent said
}

// Conversation returns one that the actor may read, without its content.
func (b *Inbox) Conversation(ctx context.Context, a approval.Actor, id string) (approval.Conversation, error) {
	c, _, err := b.readable(ctx, b.policy.Snapshot(), a, id)
	return c, err
}

// readable returns a conversation, and how many of its runs the actor may read.
func (b *Inbox) readable(ctx context.Context, p *policy.Snapshot, a approval.Actor, id string) (c approval.Conversation, lastRun int, err error) {
	if c, err = b.db.Conversation(ctx, approval.Name(id)); err != nil {
		return approval.Conversation{}, 0, store.Missing(err, "conversation")
	}
	if lastRun, err = b.lastReadableRun(ctx, p, a, c); err != nil {
		return approval.Conversation{}, 0, err
	}
	return c, lastRun, nil
}

// StreamConversation returns what the actor may see of a conversation, of any length.
func (b *Inbox) StreamConversation(ctx context.Context, a approval.Actor, id string) (StreamedConversation, error) {
	p := b.policy.Snapshot()
	c, lastRun, err := b.readable(ctx, p, a, id)
	if err != nil {
		return StreamedConversation{}, err
	}
	runs, err := b.db.RunStubs(ctx, c.ID)
	if err != nil {
		return StreamedConversation{}, err
	}
	runs = runs[:min(lastRun, len(runs))]
	return StreamedConversation{c, b.streamRuns(ctx, p, a, c.ID, runs), b.streamMessages(ctx, c.ID, runs)}, nil
}

func (b *Inbox) streamRuns(ctx context.Context, p *policy.Snapshot, a approval.Actor, conversationID string, stubs []store.Stub) Stream[StreamedRun] {
	return stream(ctx, stubs, func(ctx context.Context, batch []store.Stub) ([]StreamedRun, error) {
		runs, err := b.db.RunsOf(ctx, conversationID, batch)
		if err != nil {
			return nil, err
		}
		var ids []string
		for _, run := range runs {
			ids = append(ids, run.ID, run.ResumedFrom)
		}
		calls, err := b.db.RunCallStubs(ctx, conversationID, ids...)
		streamed := make([]StreamedRun, len(runs))
		for i, run := range runs {
			streamed[i] = b.streamed(ctx, p, a, run, calls, b.db.CallsOf)
		}
		return streamed, err
	})
}

// streamMessages looks which messages the runs have only once it is gone through.
func (b *Inbox) streamMessages(ctx context.Context, conversationID string, runs []store.Stub) Stream[approval.Message] {
	return func(yield func(approval.Message, error) bool) {
		stubs, err := b.db.SpokenStubs(context.WithoutCancel(ctx), conversationID)
		if err != nil {
			yield(approval.Message{}, err)
			return
		}
		readable := map[string]bool{}
		for _, run := range runs {
			readable[run.ID] = true
		}
		messages := stream(ctx, stubs, func(ctx context.Context, batch []store.Stub) ([]approval.Message, error) {
			return b.db.SpokenOf(ctx, conversationID, batch)
		})
		only(messages, func(m approval.Message) bool { return readable[m.RunID] })(yield)
	}
}
