package api

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzMembers holds our reader against the standard one.
func FuzzMembers(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"a" : [1, {"b": "}:"}] , "\u0061": -1.50e3}`, `{"a":1,}`, `{"a" 1}`, `{"a":}`, `{"a":[1}`, `{"a":1}}`, `{"a":01}`, `{1:2}`, `null`, "{\"\xff\":\"\xff\"}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = bytes.TrimSpace(data); len(data) > 10_000 {
			t.Skip("it could nest deeper than the standard reader goes")
		}
		var want map[string]json.RawMessage
		members, err := membersOf(data)
		if json.Unmarshal(data, &want) != nil || want == nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		got := map[string]json.RawMessage{}
		for _, m := range members {
			got[m.Name] = m.Value
		}
		require.Equal(t, want, got)
	})
}
