package mcp

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"countersign/internal/approval"
)

// pipes is the transport to a process: one message on each line.
type pipes struct {
	stdin io.WriteCloser
	turn  chan struct{} // held while a line is being written
}

// OverStdio returns a session on a process's pipes. It ends with ctx, or when stdout does.
func OverStdio(ctx context.Context, stdin io.WriteCloser, stdout io.Reader) *Session {
	s := newSession(ctx)
	s.transport = &pipes{stdin: stdin, turn: make(chan struct{}, 1)}
	go func() {
		defer s.end()
		lines := bufio.NewReader(&abridger{from: stdout, byLine: true})
		for err := error(nil); err == nil; {
			var line []byte
			line, err = lines.ReadBytes('\n')
			for _, m := range messagesIn(line) {
				s.receive(m)
			}
		}
	}()
	return s
}

// messagesIn passes over what a server prints beside its messages. That may
// lack a line's end, so an answer counts even with such text before it.
func messagesIn(line []byte) []message {
	if messages := decode(line); len(messages) > 0 {
		return messages
	}
	if start := bytes.IndexByte(line, '{'); start > 0 {
		if messages := decode(line[start:]); len(messages) == 1 && messages[0].isAnswer() {
			return messages
		}
	}
	return nil
}

// send gives up on a server that has stopped reading.
func (p *pipes) send(ctx context.Context, m message, _ http.Header) error {
	line, err := approval.Marshal(m)
	if err == nil {
		err = p.awaitTurn(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	written := make(chan error, 1)
	go func() {
		_, err := p.stdin.Write(append(line, '\n'))
		<-p.turn
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNotSent, ErrLost)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx) // it may yet be read
	}
}

func (p *pipes) awaitTurn(ctx context.Context) error {
	if ctx.Err() == nil {
		select {
		case p.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (*pipes) listen(context.Context) {}

func (p *pipes) close() { p.stdin.Close() }
