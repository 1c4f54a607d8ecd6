// Package sse reads server-sent events, from models and from MCP servers.
// The libraries for it either leave out the id and retry that MCP resumes by,
// or scan a long event again after every read.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"time"
)

// ErrTooLong means that one event was longer than the reader's limit.
var ErrTooLong = errors.New("an event is too long")

// Event is one event. Any field may be empty.
type Event struct {
	Type  string
	ID    string
	Retry time.Duration
	Data  []byte
	Stray []byte // lines that are neither a field nor a comment, where some servers put an error
}

// Read yields a stream's events, each with at most limit bytes of data. The
// last one counts without its blank line, since some servers leave that out.
func Read(r io.Reader, limit int) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewReader(r)
		var event Event
		for begun := false; ; {
			line, err := lines.ReadBytes('\n')
			if err != nil && err != io.EOF {
				yield(Event{}, err)
				return
			}
			line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\uFEFF")), "\r\n")
			begun = event.add(line) || begun
			if len(event.Data)+len(event.Stray) > limit {
				yield(Event{}, ErrTooLong)
				return
			}
			if begun && (len(line) == 0 || err == io.EOF) {
				if !yield(event, nil) {
					return
				}
				event, begun = Event{}, false
			}
			if err == io.EOF {
				return
			}
		}
	}
}

// add reports false for a comment or a blank line.
func (e *Event) add(line []byte) bool {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		if e.Data == nil {
			e.Data = value
		} else {
			e.Data = append(append(e.Data, '\n'), value...)
		}
	case "event":
		e.Type = string(value)
	case "id":
		e.ID = string(value)
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			e.Retry = time.Duration(ms) * time.Millisecond
		}
	case "":
		return false
	default:
		e.Stray = append(e.Stray, line...)
	}
	return true
}

// Close first waits a moment for the end that follows the last event, without
// which the connection cannot be used again.
func Close(stream io.ReadCloser) {
	defer stream.Close()
	defer time.AfterFunc(100*time.Millisecond, func() { stream.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, stream, 4<<10) // a failure costs only the connection
}
