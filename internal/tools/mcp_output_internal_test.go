package tools

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/tools/mcp"
)

func TestAnOutputKeepsWhatFitsAndNamesTheRest(t *testing.T) {
	t.Parallel()
	const limit = 1000
	image := func(size int) string {
		return `{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("A", size) + `"}`
	}
	text := func(s string) string { return `{"type":"text","text":"` + s + `"}` }
	cases := map[string]struct {
		content, structured string
		abridged            bool
		first, leftOut      string // the first item's type or the end of its text
	}{
		"structured content goes first": {content: image(600), structured: `{"a":` + image(600) + `}`, first: "image", leftOut: ": structuredContent."},
		"a second image":                {content: image(600) + "," + image(600), first: "image", leftOut: ": item 2."},
		"a long text":                   {content: text(strings.Repeat("é", limit)), first: "é\n[The output was cut here.]", leftOut: ": item 1."},
		"text that grows when escaped":  {content: text(strings.Repeat("<", limit/2)), first: "<", leftOut: ": item 1."},
		"countless items":               {content: image(4) + strings.Repeat(",1", 10_000), first: "image", leftOut: " to 10001."},
		"an abridged reply":             {content: image(4), structured: `{}`, abridged: true, first: "3 bytes]", leftOut: ": everything but the start of its text."},
	}
	for name, tc := range cases {
		encoded := outputOf(mcp.Result{Content: []byte("[" + tc.content + "]"), Structured: []byte(tc.structured), Abridged: tc.abridged}, nil, limit)
		assert.Less(t, len(encoded), limit+400, name)
		var got approval.Output
		require.NoError(t, json.Unmarshal(encoded, &got), name)
		first := got.Content[0].Type
		if got.Content[0].IsText() {
			first = *got.Content[0].Text
		}
		assert.True(t, strings.HasSuffix(first, tc.first), "%s: %s", name, first)
		assert.Contains(t, got.LeftOut, tc.leftOut, name)
		assert.Nil(t, got.Structured, name)
	}
}

func FuzzCleanJSON(f *testing.F) {
	const secret = "123456"
	for _, seed := range []string{` {"a": [true, null, -1.5E+3, "\\"]} `, `[91234567, "\u003123456"]`, "\"\xff\\ud800<\"", `1e999`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) {
			return
		}
		if clean := (secrets{secret}).spellings().cleanJSON(text); clean != nil {
			require.True(t, json.Valid(clean) && utf8.Valid(clean), "%q", clean)
			require.NotContains(t, string(clean), `"`+secret)
			require.NotContains(t, string(clean), "9"+secret)
		}
	})
}
