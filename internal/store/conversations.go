package store

import (
	"context"
	"errors"
	"math"

	"countersign/internal/approval"
	"countersign/internal/live"
)

const conversationColumns = `id, agent, requester, via, title, created_at, updated_at, unseen`

func conversationFields(c *approval.Conversation) []any {
	return []any{&c.ID, &c.Agent, &c.Requester, &c.Via, &c.Title, micros{&c.CreatedAt}, micros{&c.UpdatedAt}, &c.Unseen}
}

// Conversation returns one conversation.
func (q Queries) Conversation(ctx context.Context, id string) (approval.Conversation, error) {
	return one(ctx, q, conversationFields, `SELECT `+conversationColumns+` FROM conversations WHERE id = $1`, id)
}

// LockConversation returns a conversation, and keeps everyone else from
// changing it, its runs or its calls.
func (tx *Tx) LockConversation(ctx context.Context, id string) (approval.Conversation, error) {
	return lockOne(ctx, tx, conversationFields, `SELECT `+conversationColumns+` FROM conversations WHERE id = $1`, id)
}

// InsertConversation adds a conversation.
func (tx *Tx) InsertConversation(ctx context.Context, c approval.Conversation) error {
	tx.Publish(live.Chats(c.Requester))
	return tx.later(ctx, "conversations", `INSERT INTO conversations (`+conversationColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		conversationFields(&c)...)
}

const messageColumns = `seq, run_id, speaker, text, created_at, model, setup, native, calls, results`

func messageFields(m *approval.Message) []any {
	return []any{&m.Seq, &m.RunID, &m.Speaker, &m.Text, micros{&m.CreatedAt}, &m.Model, &m.Setup,
		verbatim{&m.Native}, asJSON{&m.Calls}, asJSON{&m.Results}}
}

// messagesInPage bounds what is fetched in vain, and how long a connection is held.
const messagesInPage = 100

var errEnough = errors.New("enough rows")

// LatestMessages hands over a conversation's whole messages one at a time, the
// newest first, for as long as take wants more. It must not use the database.
func (q Queries) LatestMessages(ctx context.Context, conversationID string, take func(approval.Message) (more bool)) error {
	for before := math.MaxInt32; before > 1; {
		from := before
		err := each(ctx, q, messageFields, func(m approval.Message) error {
			if before = m.Seq; !take(m) {
				return errEnough
			}
			return nil
		}, `SELECT `+messageColumns+` FROM messages WHERE conversation_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`,
			conversationID, from, messagesInPage)
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil || before == from {
			return err
		}
	}
	return nil
}

const nextSeq = `SELECT coalesce(max(seq), 0) + 1 FROM messages WHERE conversation_id = $1`

// NextSeq returns the Seq that a locked conversation's next message gets.
func (tx *Tx) NextSeq(ctx context.Context, conversationID string) (seq int, err error) {
	err = tx.get(ctx, &seq, nextSeq, conversationID)
	return seq, err
}

// AppendMessage adds a message to a locked conversation.
func (tx *Tx) AppendMessage(ctx context.Context, conversationID string, m approval.Message) error {
	tx.Publish(live.Conversation(conversationID))
	m.CreatedAt = tx.Now
	args := append([]any{conversationID}, messageFields(&m)[1:]...)
	return tx.later(ctx, "messages", `
		INSERT INTO messages (conversation_id, `+messageColumns+`) VALUES ($1, (`+nextSeq+`), `+placeholders(2, len(args)-1)+`)`, args...)
}

// UnansweredStep returns the step whose calls have no results yet, or 0. Only
// the latest message can be one.
func (q Queries) UnansweredStep(ctx context.Context, conversationID string) (int, error) {
	var seq int
	err := q.get(ctx, &seq, `
		SELECT CASE WHEN calls IS NOT NULL AND results IS NULL THEN seq ELSE 0 END
		FROM messages WHERE conversation_id = $1 ORDER BY seq DESC LIMIT 1`, conversationID)
	return seq, err
}

// Untold says what the model of a locked conversation has yet to hear.
type Untold struct {
	Results bool // of the step that was asked about
	Changes bool // that TakeUntold returns
}

// Untold returns what the model has yet to hear.
func (q Queries) Untold(ctx context.Context, conversationID string, step int) (Untold, error) {
	return one(ctx, q.reading("messages", "untold_calls"), func(u *Untold) []any { return []any{&u.Results, &u.Changes} }, `
		SELECT EXISTS (SELECT 1 FROM messages WHERE conversation_id = $1 AND seq = $2 AND results IS NULL),
			EXISTS (SELECT 1 FROM untold_calls WHERE conversation_id = $1)`, conversationID, step)
}

// AnswerStep stores the results of a step's calls, provided that it has none.
func (tx *Tx) AnswerStep(ctx context.Context, conversationID string, step int, results []approval.ModelResult) error {
	return tx.laterIf(ctx, "messages", `UPDATE messages SET results = $3 WHERE conversation_id = $1 AND seq = $2 AND results IS NULL`,
		conversationID, step, asJSON{results})
}

// Setup returns the instructions and tool declarations with the given hash.
func (q Queries) Setup(ctx context.Context, sha256 string) (string, error) {
	var body string
	err := q.get(ctx, &body, `SELECT body FROM setups WHERE sha256 = $1`, sha256)
	return body, err
}

// SaveSetup stores a setup unless it is there.
func (tx *Tx) SaveSetup(ctx context.Context, sha256, body string) error {
	return tx.exec(ctx, `INSERT INTO setups (sha256, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, sha256, body)
}

// MarkUntold notes that the model of a locked conversation has yet to hear of a call's new outcome.
func (tx *Tx) MarkUntold(ctx context.Context, c approval.Call) error {
	return tx.exec(ctx, `INSERT INTO untold_calls (conversation_id, call_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, c.ConversationID, c.ID)
}

// TakeUntold returns those calls in call order, and forgets the notes.
func (tx *Tx) TakeUntold(ctx context.Context, conversationID string) ([]approval.Call, error) {
	var ids []string
	if err := tx.list(ctx, &ids, `DELETE FROM untold_calls WHERE conversation_id = $1 RETURNING call_id`, conversationID); err != nil || len(ids) == 0 {
		return nil, err
	}
	return all(ctx, tx.Queries, callFields, `SELECT `+callColumns+` FROM `+tx.callsWithIDs("$1")+` ORDER BY step, position`, asJSON{ids})
}
