package store_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/store"
)

func TestBatchedWritesActAsIfMadeInTurn(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		db, ctx := d.Open(t), t.Context()
		const text = `It costs $1; '$2' -- \`
		require.NoError(t, db.Tx(ctx, func(tx *store.Tx) error {
			c := approval.Conversation{ID: "conv_1", Title: text, CreatedAt: tx.Now, UpdatedAt: tx.Now}
			run := approval.Run{ID: "run_1", ConversationID: c.ID, Requester: "ann", CreatedAt: tx.Now, Status: approval.RunRunning}
			said := approval.Message{Speaker: approval.SpeakerAssistant, Text: text, Calls: []approval.ModelCall{{Name: "first"}}}
			require.NoError(t, cmp.Or(tx.InsertConversation(ctx, c), tx.InsertRun(ctx, run), tx.AppendMessage(ctx, c.ID, said)))
			said.Calls[0].Name = "second" // the write has its own copy
			require.NoError(t, cmp.Or(tx.AppendMessage(ctx, c.ID, said), tx.MarkUnseen(ctx, c.ID, "ann")))

			run.Status = approval.RunPaused
			require.NoError(t, tx.UpdateRun(ctx, run, approval.RunRunning))
			atWork, err := tx.CountAtWork(ctx, "ann", 5)
			assert.Zero(t, atWork, "a read sees the writes before it")
			return err
		}))
		c, err := db.Conversation(ctx, "conv_1")
		require.NoError(t, err)
		assert.True(t, c.Unseen)
		assert.Equal(t, text, c.Title)
		names := map[int]string{}
		require.NoError(t, db.LatestMessages(ctx, c.ID, func(m approval.Message) bool { names[m.Seq] = m.Calls[0].Name; return true }))
		assert.Equal(t, map[int]string{1: "first", 2: "second"}, names)
	})
}

func TestALostUpdateUndoesItsWholeBatch(t *testing.T) {
	t.Parallel()
	s, ctx := apptest.New(t, dbtest.Postgres(t)), t.Context()
	run := s.Ask(apptest.Refund("5000"))
	var next int
	err := s.DB.Tx(ctx, func(tx *store.Tx) (err error) {
		next, err = tx.NextSeq(ctx, run.ConversationID)
		said := approval.Message{Speaker: approval.SpeakerUser, Text: "Hello."}
		require.NoError(t, cmp.Or(err, tx.AppendMessage(ctx, run.ConversationID, said), tx.UpdateRun(ctx, run, approval.RunQueued)))
		_, err = tx.Run(ctx, run.ID)
		require.ErrorIs(t, err, store.ErrChanged)
		return nil // as a caller would who took the error for that of the read
	})
	require.ErrorIs(t, err, store.ErrChanged)
	require.NoError(t, s.DB.LatestMessages(ctx, run.ConversationID, func(m approval.Message) bool {
		assert.Less(t, m.Seq, next)
		return true
	}))
}
