package store

import (
	"context"
	"fmt"
	"math"

	"countersign/internal/approval"
)

// lastChange returns the number of the latest change to a conversation's runs or calls.
// Whoever adds one holds the conversation's lock, so they commit in the order of their numbers.
func lastChange(table, conversationID string) string {
	return `coalesce((SELECT changed FROM ` + table + ` WHERE conversation_id = ` + conversationID + ` AND changed <> 0 ORDER BY changed DESC LIMIT 1), 0)`
}

func nextChangeOf(c approval.Call, args *params) string {
	if c.ConversationID == "" {
		return "0"
	}
	return lastChange("calls", args.add(c.ConversationID)) + " + 1"
}

// few is the condition for the last few rows by a column. Without the needless upper
// bound PostgreSQL expects a third of them, and reads all of a long conversation.
func few(column, lowerBound string) string {
	return fmt.Sprintf("%[1]s %s AND %[1]s < %[3]d", column, lowerBound, math.MaxInt32)
}

// Mark is a moment in a conversation: its latest change of a run and of a call, and its latest message.
type Mark struct{ Run, Call, Message int }

// NoChanges is later than every change.
func NoChanges() Mark { return Mark{math.MaxInt32, math.MaxInt32, math.MaxInt32} }

// NumberedRun is a run without its calls, and its place in its conversation, from 1.
type NumberedRun struct {
	approval.Run
	Seq int
}

// RunsSince returns, in order, the LatestRuns and those that have changed since the mark. One
// statement reads them and the present mark, so they agree. An erased conversation has none.
func (q Queries) RunsSince(ctx context.Context, conversationID string, since Mark) (runs []NumberedRun, now Mark, err error) {
	fields := func(r *NumberedRun) []any {
		return append(runFields(&r.Run), &r.Seq, &now.Run, &now.Call, &now.Message)
	}
	runs, err = all(ctx, q, fields, `
		SELECT `+runColumns+`, seq, `+lastChange("runs", "$1")+`, `+lastChange("calls", "$1")+`,
			(SELECT max(seq) FROM messages WHERE conversation_id = $1)
		FROM runs WHERE id IN (
			SELECT id FROM runs WHERE `+openIn+`
			UNION SELECT id FROM runs WHERE conversation_id = $1 AND `+few("seq", ">= "+lastAskedSeq)+`
			UNION SELECT id FROM runs WHERE conversation_id = $1 AND changed <> 0 AND `+few("changed", "> $2")+`)
		ORDER BY seq`, conversationID, since.Run)
	return runs, now, err
}

// CallsSince returns, in call order, the readable calls up to the message last that are pending or have changed since the mark.
func (q Queries) CallsSince(ctx context.Context, r Readable, since Mark, last int) ([]Stub, error) {
	return q.readableCalls(ctx, r, last, since.Call, `
		SELECT id FROM calls WHERE conversation_id = $1 AND changed <> 0 AND `+few("changed", "> $4")+`
		UNION SELECT id FROM calls WHERE `+inConversation+` AND step IN (SELECT open_step FROM runs WHERE `+openIn+`)
			AND `+opaque("decision")+` = 'pending'`)
}

// PresentCalls is CallsSince for the calls of some runs, and those whose new outcome the model has yet to hear of.
func (q Queries) PresentCalls(ctx context.Context, r Readable, runIDs []string, last int) ([]Stub, error) {
	return q.readableCalls(ctx, r, last, asJSON{runIDs}, `
		SELECT id FROM calls WHERE `+inConversation+` AND `+opaque("run_id")+` IN (SELECT value FROM `+q.textsOf(opaque("$4"))+`)
		UNION SELECT call_id FROM untold_calls WHERE conversation_id = $1`)
}

// readableCalls takes a query for ids, in which $1 is the conversation and $4 is arg.
func (q Queries) readableCalls(ctx context.Context, r Readable, last int, arg any, ids string) ([]Stub, error) {
	return all(ctx, q, stubFields, callStubsBy("step")+`
		WHERE id IN (`+ids+`) AND step <= $3 AND (SELECT seq FROM runs WHERE id = calls.run_id) <= $2 ORDER BY step, position`,
		r.ConversationID, r.LastRun, last, arg)
}

// LastUserMessage returns the Seq of the latest that the user wrote, up to the message last.
func (q Queries) LastUserMessage(ctx context.Context, conversationID string, last int) (seq int, err error) {
	err = q.get(ctx, &seq, `SELECT seq FROM messages WHERE conversation_id = $1 AND seq <= $2 AND speaker = 'user' ORDER BY seq DESC LIMIT 1`,
		conversationID, last)
	return seq, err
}

// StepStubs returns, in order, the readable steps with a text, from after one message up to another.
func (q Queries) StepStubs(ctx context.Context, r Readable, after, last int) ([]Stub, error) {
	return all(ctx, q, stubFields, `
		SELECT '', seq, octet_length(text), run_id, FALSE, FALSE FROM messages m
		WHERE `+readable+` AND speaker = 'assistant' AND octet_length(text) > 0 AND seq > $3 AND seq <= $4 ORDER BY seq`,
		r.ConversationID, r.LastRun, after, last)
}
