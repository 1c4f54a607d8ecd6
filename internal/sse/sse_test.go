package sse_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"

	"countersign/internal/sse"
)

func read(r io.Reader) (events []sse.Event, err error) {
	for event, err := range sse.Read(r, 10) {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

func TestEventsInEverySpelling(t *testing.T) {
	const stream = "\uFEFFevent: ping\r\nid: 7\r\nretry: 250\r\n\r\n: a comment\n\nnoise\ndata:a\ndata:  b\n\n\ndata: last"
	events, err := read(iotest.OneByteReader(strings.NewReader(stream)))
	assert.NoError(t, err)
	assert.Equal(t, []sse.Event{{Type: "ping", ID: "7", Retry: 250 * time.Millisecond}, {Data: []byte("a\n b"), Stray: []byte("noise")}, {Data: []byte("last")}}, events)
}

func TestABrokenOrOverlongEventIsNotYielded(t *testing.T) {
	events, err := read(io.MultiReader(strings.NewReader("data: a\n\ndata: b\n"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Len(t, events, 1)

	events, err = read(strings.NewReader("data: 123456\ndata: 123456\n\n"))
	assert.ErrorIs(t, err, sse.ErrTooLong)
	assert.Empty(t, events)
}
