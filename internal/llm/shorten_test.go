package llm

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"countersign/internal/approval"
)

// prose is about so many tokens long.
func prose(tokens int) string { return strings.Repeat("abc", tokens) }

func turn(said string, results ...string) []Message {
	step := Message{Assistant: true}
	for _, result := range results {
		step.Calls = append(step.Calls, Call{approval.ModelCall{Name: "lookup", Arguments: "{}"}, approval.ModelResult{Text: result}})
	}
	return []Message{{Text: said}, step}
}

func TestLongResultsAreCutBeforeAnyTurnIsLeftOut(t *testing.T) {
	history := slices.Concat(turn("First.", prose(9000), prose(500)), turn("Second.", prose(1000)))
	short, fits := shorten(history, 5000)
	require.True(t, fits)
	assert.Equal(t, "First.", short[0].Text)
	assert.True(t, strings.HasSuffix(short[1].Calls[0].Result.Text, approval.ShortenedNotice))
	assert.Equal(t, prose(500), short[1].Calls[1].Result.Text)
	assert.Equal(t, prose(1000), short[3].Calls[0].Result.Text)
	assert.Equal(t, prose(9000), history[1].Calls[0].Result.Text, "the caller's history is left alone")
}

func TestOldTurnsDoNotCrowdOutANewResult(t *testing.T) {
	var history []Message
	for i := range 100 {
		history = append(history, turn(fmt.Sprint(i, prose(100)))...)
	}
	short, fits := shorten(append(history, turn("Look.", prose(2000))...), 5000)
	require.True(t, fits)
	assert.True(t, strings.HasPrefix(short[0].Text, turnsNotice))
	assert.Equal(t, history[198], short[len(short)-4])
	assert.Equal(t, prose(2000), short[len(short)-1].Calls[0].Result.Text)
}

func TestRecentReadsNoMoreThanFits(t *testing.T) {
	recent, read := NewRecent(Request{Window: 4000}), 0
	for more := true; more; read++ {
		more = recent.Add(Message{Assistant: read%2 == 1, Text: prose(100)})
	}
	assert.Less(t, read, 30)
	short, _ := shorten(recent.Messages(), recent.room)
	assert.True(t, strings.HasPrefix(short[0].Text, turnsNotice))
}

func TestAnyHistoryIsShortenedToAValidOne(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"word ", "12", "é", "注"}).Draw(t, "unit"), rapid.IntRange(0, 5000).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		var history []Message
		for range rapid.IntRange(1, 5).Draw(t, "turns") {
			messages := turn(text.Draw(t, "said"), rapid.SliceOfN(text, 0, 3).Draw(t, "results")...)
			messages[0].Update, messages[1].Native = rapid.Bool().Draw(t, "update"), []byte(text.Draw(t, "native"))
			for i := range messages[1].Calls {
				messages[1].Calls[i].Arguments = `{"a":"` + text.Draw(t, "argument") + `"}`
			}
			history = append(history, messages...)
		}
		room := rapid.IntRange(800, 30_000).Draw(t, "room")
		short, fits := shorten(history, room)
		require.True(t, fits)
		require.LessOrEqual(t, size(short, whole), room)
		require.False(t, short[0].Assistant)
		for i, m := range short {
			require.True(t, utf8.ValidString(m.Text))
			require.Len(t, m.Calls, len(history[len(history)-len(short)+i].Calls))
			for _, c := range m.Calls {
				require.True(t, approval.Arguments(c.Arguments).IsObject() && utf8.ValidString(c.Result.Text))
			}
		}
	})
}
