package form

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEditedTextKeepsItsLineEndings(t *testing.T) {
	for _, c := range []struct{ original, typed, want string }{
		{"a\nb\n", "a\nc\nd", "a\nc\nd"},
		{"a\r\nb", "a\nc\nd\n", "a\r\nc\r\nd\r\n"},
		{"a\rb\r", "a\nc\n", "a\rc\r"},
		{"head\r\n\r\nbody\n\nfoot\r\n", "head\n\nbody\n\nnew\nfoot\n", "head\r\n\r\nbody\n\nnew\r\nfoot\r\n"},
	} {
		assert.Equal(t, c.want, withEndingsOf(c.original, c.typed))
	}
}
