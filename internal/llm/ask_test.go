package llm_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/llm"
)

// failing always fails in the same way, and notes when it was asked.
type failing struct {
	err   *llm.Error
	asked []time.Time
}

func (m *failing) Generate(context.Context, llm.Request, func(string)) (llm.Reply, error) {
	m.asked = append(m.asked, time.Now())
	return llm.Reply{}, m.err
}

func TestHowOftenEachFailureIsTried(t *testing.T) {
	req := llm.Request{
		Tools: []llm.Tool{{Name: "pay"}}, Choice: approval.ToolChoice{Mode: approval.ChoiceRequired},
		Messages: []llm.Message{{Assistant: true, Native: json.RawMessage(`[]`)}},
	}
	synctest.Test(t, func(t *testing.T) {
		for cause, want := range map[llm.Cause]int{
			llm.Unreachable: 3, llm.CutOff: 3, llm.RateLimited: 3, llm.Unavailable: 3, llm.Overloaded: 3, llm.MalformedCall: 3,
			llm.ChoiceRefused: 2, llm.ReplayRefused: 2,
			llm.NoQuota: 1, llm.WrongKey: 1, llm.TimedOut: 1, llm.Truncated: 1, llm.Refused: 1, llm.ContextTooLong: 1, llm.BadRequest: 1,
		} {
			model := &failing{err: llm.Fail(cause, "")}
			_, _, err := llm.Ask(t.Context(), model, req, nil)
			assert.Same(t, model.err, err)
			assert.Len(t, model.asked, want, cause)
		}
	})
}

func TestTheWaitBetweenAttempts(t *testing.T) {
	brief, long := [2]time.Duration{200 * time.Millisecond, 600 * time.Millisecond}, [2]time.Duration{9 * time.Second, 18 * time.Second}
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			err      llm.Error
			fallback bool
			want     [2]time.Duration
		}{
			{llm.Error{Cause: llm.Unavailable}, false, brief},
			{llm.Error{Cause: llm.Overloaded}, true, brief},
			{llm.Error{Cause: llm.Overloaded}, false, long},
			{llm.Error{Cause: llm.RateLimited, RetryAfter: -time.Second}, false, long},
			{llm.Error{Cause: llm.RateLimited, RetryAfter: 7 * time.Second}, false, [2]time.Duration{7 * time.Second, 7 * time.Second}},
			{llm.Error{Cause: llm.RateLimited, RetryAfter: time.Hour}, true, [2]time.Duration{time.Minute, time.Minute}},
		} {
			model := &failing{err: &c.err}
			_, _, err := llm.Ask(t.Context(), model, llm.Request{Fallback: c.fallback}, nil)
			require.Error(t, err)
			for i, least := range c.want {
				assert.WithinRange(t, model.asked[i+1], model.asked[i].Add(least), model.asked[i].Add(least*5/4))
			}
		}
	})
}

func TestTheContextEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		model := &failing{err: &llm.Error{Cause: llm.RateLimited, RetryAfter: time.Minute}}
		_, _, err := llm.Ask(ctx, model, llm.Request{}, nil)
		assert.Equal(t, context.DeadlineExceeded, err)
		assert.Equal(t, time.Second, time.Since(model.asked[0]))
	})
}

func TestToolNamesAreValidDistinctAndStable(t *testing.T) {
	assert.Equal(t, "files__read-file", llm.ToolName("files__read-file"))
	long := strings.Repeat("a", 100)
	seen := map[string]bool{}
	for _, name := range []string{"", "a.b", "a b", "a_b", "1st", "-x", "größe", "a\n", "\xff", long + "1", long + "2"} {
		mapped := llm.ToolName(name)
		assert.Regexp(t, `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`, mapped)
		assert.Equal(t, mapped, llm.ToolName(mapped))
		assert.False(t, seen[mapped], name)
		seen[mapped] = true
	}
}
