package app

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
)

// events writes server-sent events. It is safe for concurrent use.
type events struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func startEvents(c echo.Context) *events {
	c.Response().Header().Set("Content-Type", eventStream)
	c.Response().Header().Set("X-Accel-Buffering", "no") // for nginx
	c.Response().WriteHeader(http.StatusOK)
	return &events{w: c.Response().Writer}
}

// send writes one event for each payload.
func (e *events) send(name string, payloads ...[]byte) error {
	if len(payloads) == 0 {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	conn := http.NewResponseController(e.w)
	if conn.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil {
		return errHangUp
	}
	text := bufio.NewWriter(e.w)
	for _, payload := range payloads {
		writeEvent(text, name, payload)
	}
	if text.Flush() != nil || conn.Flush() != nil {
		return errHangUp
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

// reload tells the browser to ask for its page again.
func (e *events) reload() error { return e.send("reload", nil) }

// Reload answers a request for an event stream by having the browser ask for its page again.
func (c *Context) Reload() error { return startEvents(c).reload() }
