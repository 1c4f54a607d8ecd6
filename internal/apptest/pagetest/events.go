package pagetest

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// EventReader is an open event stream. The client's timeout bounds every wait.
type EventReader struct {
	t     testing.TB
	body  io.ReadCloser
	lines *bufio.Reader
}

// Events opens an event stream.
func (c *Client) Events(path string) *EventReader {
	c.T.Helper()
	r := c.Request(http.MethodGet, path, nil)
	r.Header.Set("Accept", "text/event-stream")
	response, err := c.HTTP.Do(r)
	require.NoError(c.T, err)
	c.T.Cleanup(func() { response.Body.Close() })
	require.Equal(c.T, http.StatusOK, response.StatusCode)
	return &EventReader{c.T, response.Body, bufio.NewReader(response.Body)}
}

// Until returns the first line that has the text.
func (e *EventReader) Until(text string) string {
	e.t.Helper()
	for {
		line, err := e.lines.ReadString('\n')
		require.NoError(e.t, err, "waiting for %q", text)
		if strings.Contains(line, text) {
			return line
		}
	}
}

// Through returns all that comes up to the end of the first line that has the text.
func (e *EventReader) Through(text string) string {
	e.t.Helper()
	var all strings.Builder
	for line := ""; !strings.Contains(line, text); all.WriteString(line) {
		line = e.Until("")
	}
	return all.String()
}

// Rest waits for the server to end the stream.
func (e *EventReader) Rest() string {
	e.t.Helper()
	text, err := io.ReadAll(e.lines)
	require.NoError(e.t, err)
	return string(text)
}

// Close hangs up.
func (e *EventReader) Close() { require.NoError(e.t, e.body.Close()) }
