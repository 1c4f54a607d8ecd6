package httpdoor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

const (
	// Heartbeat is how often even a quiet stream sends something.
	Heartbeat    = 5 * time.Second
	writeTimeout = 10 * time.Second
)

// ErrHangUp ends a stream with nothing to report. Its reader connects again if it can.
var ErrHangUp = errors.New("the stream is over")

// Events writes server-sent events. It is safe for concurrent use.
type Events struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

// StartEvents answers with a stream.
func StartEvents(w http.ResponseWriter) *Events {
	w.Header().Set("Content-Type", EventStream)
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	w.WriteHeader(http.StatusOK)
	return &Events{w: w}
}

// Send writes one event for each payload.
func (e *Events) Send(name string, payloads ...[]byte) error {
	if len(payloads) == 0 {
		return nil
	}
	return e.flush(func(text *bufio.Writer) {
		for _, payload := range payloads {
			writeEvent(text, name, payload)
		}
	})
}

// SendRaw writes a piece of a stream whose caller does the framing.
func (e *Events) SendRaw(piece []byte) error {
	return e.flush(func(text *bufio.Writer) { _, _ = text.Write(piece) })
}

// flush leaves the errors of write to the buffer, which keeps the first.
func (e *Events) flush(write func(*bufio.Writer)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	conn := http.NewResponseController(e.w)
	if conn.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil {
		return ErrHangUp
	}
	text := bufio.NewWriter(e.w)
	write(text)
	if text.Flush() != nil || conn.Flush() != nil {
		return ErrHangUp
	}
	return nil
}

// writeEvent makes no copy of the payload, which may be large. Its errors wait in w for Flush.
func writeEvent(w *bufio.Writer, name string, payload []byte) {
	fmt.Fprintf(w, "event: %s\n", name)
	for {
		// A carriage return would end a line too. HTML reads it as a line feed anyway.
		end := bytes.IndexAny(payload, "\r\n")
		if end < 0 {
			end = len(payload)
		}
		_, _ = w.WriteString("data: ")
		_, _ = w.Write(payload[:end])
		_ = w.WriteByte('\n')
		if end == len(payload) {
			_ = w.WriteByte('\n')
			return
		}
		if bytes.HasPrefix(payload[end:], []byte("\r\n")) {
			end++
		}
		payload = payload[end+1:]
	}
}
