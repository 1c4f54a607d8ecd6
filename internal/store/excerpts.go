package store

import (
	"context"
	"fmt"

	"countersign/internal/approval"
)

// Readable is the messages that someone may read: those of a conversation's runs up to LastRun.
type Readable struct {
	ConversationID string
	LastRun        int // counted from 1
}

const readable = `m.conversation_id = $1 AND m.speaker <> 'gate' AND (SELECT seq FROM runs WHERE id = m.run_id) <= $2`

// MessageSize is about how many bytes it takes to show a message and the briefs of its calls.
type MessageSize struct{ Seq, Bytes int }

// cardBytes is what a call takes besides its arguments.
const cardBytes = 1 << 10

// MessageSizes returns the sizes of the messages before the given one, the newest first.
func (q Queries) MessageSizes(ctx context.Context, r Readable, before, limit int) ([]MessageSize, error) {
	brief := fmt.Sprintf(`%d + CASE WHEN octet_length(arguments) < %[2]d THEN octet_length(arguments) ELSE %[2]d END`, cardBytes, approval.BriefLength)
	return all(ctx, q, func(s *MessageSize) []any { return []any{&s.Seq, &s.Bytes} }, `
		SELECT seq, octet_length(text) + (SELECT coalesce(sum(`+brief+`), 0) FROM calls WHERE `+inConversation+` AND step = m.seq)
		FROM messages m WHERE `+readable+` AND seq < $3 ORDER BY seq DESC LIMIT $4`, r.ConversationID, r.LastRun, before, limit)
}

// MessagesBetween returns the messages from first to last, with only what people read of them.
func (q Queries) MessagesBetween(ctx context.Context, r Readable, first, last int) ([]approval.Message, error) {
	return all(ctx, q, messageFields, `
		SELECT seq, run_id, speaker, text, created_at, '', '', NULL, NULL, NULL
		FROM messages m WHERE `+readable+` AND seq BETWEEN $3 AND $4 ORDER BY seq`, r.ConversationID, r.LastRun, first, last)
}

// latestIn finds a conversation's open runs, and all since the user's latest message, without reading the others.
const latestIn = `conversation_id = $1 AND seq IN (
	SELECT seq FROM runs WHERE ` + openIn + `
	UNION SELECT seq FROM runs WHERE conversation_id = $1
		AND seq >= ` + lastAskedSeq + `)`

// lastAskedSeq is the place of the run that answers the user's latest message.
const lastAskedSeq = `(SELECT seq FROM runs WHERE conversation_id = $1 AND resumed_from = '' ORDER BY seq DESC LIMIT 1)`

// LatestRuns returns, in order, a conversation's open runs and all since the user's latest message.
func (q Queries) LatestRuns(ctx context.Context, conversationID string) ([]approval.Run, error) {
	return all(ctx, q, runFields, `SELECT `+runColumns+` FROM runs WHERE `+latestIn+` ORDER BY seq`, conversationID)
}
