package app

import (
	"bytes"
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
	var text bytes.Buffer
	for _, payload := range payloads {
		text.WriteString("event: " + name + "\ndata: ")
		// A carriage return would end a line too. HTML reads it as a line feed anyway.
		payload = bytes.ReplaceAll(payload, []byte("\r\n"), []byte("\n"))
		payload = bytes.ReplaceAll(payload, []byte("\r"), []byte("\n"))
		text.Write(bytes.ReplaceAll(payload, []byte("\n"), []byte("\ndata: ")))
		text.WriteString("\n\n")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	conn := http.NewResponseController(e.w)
	if conn.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil {
		return errHangUp
	}
	if _, err := e.w.Write(text.Bytes()); err != nil || conn.Flush() != nil {
		return errHangUp
	}
	return nil
}

// reload tells the browser to ask for its page again.
func (e *events) reload() error { return e.send("reload", nil) }

// Reload answers a request for an event stream by having the browser ask for its page again.
func (c *Context) Reload() error { return startEvents(c).reload() }
