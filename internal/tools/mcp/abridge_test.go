package mcp

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMessageStaysValidWhereverItBecomesTooLong(t *testing.T) {
	long := strings.Repeat(`é\"\\\u00e9,]}`, 200)
	reply := `{"result":{"content":[{"text":"` + long + `","type":"text"},[1,2,{"a":"]"}]],"structuredContent":{"` + long + `":[1,2],"b":2},` +
		`"isError":true},"jsonrpc":"2.0","id":7}`
	for whole := 0; whole < len(reply); whole += 7 {
		a := &abridger{from: iotest.OneByteReader(strings.NewReader(reply + "\n" + reply)), byLine: true}
		a.state.kept = MaxMessage + keptOfString - whole
		text, err := io.ReadAll(a)
		require.NoError(t, err)
		first, second, _ := strings.Cut(string(text), "\n")
		require.Equal(t, reply, second, "the next message is whole")
		require.LessOrEqual(t, len(first), whole+2*keptOfString+200)

		messages := decode([]byte(first))
		require.Len(t, messages, 1, first)
		var result Result
		require.NoError(t, messages[0].read(&result))
		assert.True(t, result.IsError && messages[0].key() == "7")
	}
}

func TestALineThatIsNotJSONIsBoundedToo(t *testing.T) {
	a := &abridger{from: strings.NewReader("paying now\nnext"), byLine: true, state: abridging{kept: maxAbridged - 3}}
	text, err := io.ReadAll(a)
	require.NoError(t, err)
	assert.Equal(t, "pay\nnext", string(text))
}
