package llm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLeadingThinkingIsNeverShownHoweverItIsSplit(t *testing.T) {
	for written, want := range map[string]string{
		"<think>Hm. </th</think>\n\nHello.": "Hello.",
		"\n<think></think><b>Hi</b>":        "<b>Hi</b>",
		"<think>It never ends.":             "",
		" <thing> stays":                    " <thing> stays",
		"Write <think>x</think> so.":        "Write <think>x</think> so.",
	} {
		assert.Equal(t, want, withoutThinking(written))
		for size := 1; size < len(written); size++ {
			var d draft
			shown := ""
			for i := 0; i < len(written); i += size {
				shown = d.add(written[i:min(i+size, len(written))])
				assert.True(t, strings.HasPrefix(want, shown), "%q in pieces of %d showed %q", written, size, shown)
			}
			assert.Equal(t, want, shown)
		}
	}
	assert.Equal(t, "<", withoutThinking("<"))
}
