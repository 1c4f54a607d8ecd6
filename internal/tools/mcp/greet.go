package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"countersign/internal/live"
)

// The revisions that we speak. From modernVersion on there is no handshake:
// each request says who asks, and in which revision.
const modernVersion = "2026-07-28"

func olderVersions() []string {
	return []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
}

const (
	methodInitialize = "initialize"
	methodCall       = "tools/call"
	methodPing       = "ping"
)

const (
	probeWait  = 2 * time.Second // for an answer to server/discover, before initialize is tried beside it
	relistenIn = 5 * time.Second
)

// ErrUnknownVersion means that the server speaks no revision that we do.
var ErrUnknownVersion = errors.New("the server speaks a revision of MCP that we do not know")

// params are those of every request that we make. Each uses a few.
type params struct {
	Meta            map[string]json.RawMessage `json:"_meta,omitempty"`
	ProtocolVersion string                     `json:"protocolVersion,omitempty"`
	ClientInfo      json.RawMessage            `json:"clientInfo,omitempty"`
	Capabilities    json.RawMessage            `json:"capabilities,omitempty"`
	Notifications   json.RawMessage            `json:"notifications,omitempty"`
	Cursor          string                     `json:"cursor,omitempty"`
	Name            string                     `json:"name,omitempty"`
	Arguments       json.RawMessage            `json:"arguments,omitempty"`
}

const (
	clientInfo   = `{"name":"countersign","version":"1"}`
	capabilities = `{}` // offers no roots, which would replace the server's own folders
)

// greeting is what we read of an answer to server/discover or to initialize.
type greeting struct {
	SupportedVersions []string `json:"supportedVersions"`
	ProtocolVersion   string   `json:"protocolVersion"`
	Capabilities      struct {
		Tools struct {
			ListChanged bool `json:"listChanged"`
		} `json:"tools"`
	} `json:"capabilities"`
}

// Greet agrees on a revision. It begins with server/discover, and falls back to
// initialize if that is refused or ignored. A server that it ends needs a new
// session, and GreetOlder.
func (s *Session) Greet(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var modern greeting
	var probeErr error
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		modern, probeErr = s.discover(ctx)
	}()
	select {
	case <-probed:
		if probeErr != nil {
			return s.GreetOlder(ctx)
		}
	case <-time.After(probeWait):
		// It may only be slow to start. It then refuses initialize, and has answered the probe.
		err := s.GreetOlder(ctx)
		if !isFromServer(err) {
			return err
		}
		if <-probed; probeErr != nil {
			return err
		}
	}
	s.setVersion(modernVersion)
	if modern.Capabilities.Tools.ListChanged {
		go s.subscribe()
	}
	return nil
}

func isFromServer(err error) bool {
	return errors.As(err, new(*Error)) || errors.As(err, new(*StatusError))
}

func (s *Session) discover(ctx context.Context) (g greeting, err error) {
	answer, err := s.requestModern(ctx, "server/discover", params{}, http.Header{})
	if err == nil {
		err = answer.read(&g)
	}
	if err == nil && !slices.Contains(g.SupportedVersions, modernVersion) {
		err = ErrUnknownVersion
	}
	return g, err
}

// GreetOlder agrees on one of the revisions that begin with initialize.
func (s *Session) GreetOlder(ctx context.Context) error {
	answer, err := s.request(ctx, methodInitialize, params{
		ProtocolVersion: olderVersions()[0], ClientInfo: json.RawMessage(clientInfo), Capabilities: json.RawMessage(capabilities),
	}, nil)
	if err != nil {
		return err
	}
	var g greeting
	if err := answer.read(&g); err != nil {
		return err
	}
	if !slices.Contains(olderVersions(), g.ProtocolVersion) {
		return ErrUnknownVersion
	}
	s.setVersion(g.ProtocolVersion)
	if err := s.transport.send(ctx, message{JSONRPC: jsonRPC, Method: "notifications/initialized"}, nil); err != nil {
		return err
	}
	go s.transport.listen(s.life)
	return nil
}

// subscribe keeps a request for changes open, until the server refuses one.
func (s *Session) subscribe() {
	for {
		_, err := s.requestModern(s.life, "subscriptions/listen", params{Notifications: json.RawMessage(`{"toolsListChanged":true}`)}, http.Header{})
		if isFromServer(err) || !live.Sleep(s.life, relistenIn) {
			return
		}
	}
}

// ask makes a request in the agreed revision. Only the modern one mirrors it in headers.
func (s *Session) ask(ctx context.Context, method string, p params, mirrored http.Header) (message, error) {
	if s.agreed() == modernVersion {
		return s.requestModern(ctx, method, p, mirrored)
	}
	return s.request(ctx, method, p, nil)
}

func (s *Session) requestModern(ctx context.Context, method string, p params, mirrored http.Header) (message, error) {
	if p.Meta == nil {
		p.Meta = map[string]json.RawMessage{}
	}
	p.Meta["io.modelcontextprotocol/protocolVersion"] = json.RawMessage(`"` + modernVersion + `"`)
	p.Meta["io.modelcontextprotocol/clientInfo"] = json.RawMessage(clientInfo)
	p.Meta["io.modelcontextprotocol/clientCapabilities"] = json.RawMessage(capabilities)
	mirrored.Set(versionHeader, modernVersion)
	mirrored.Set("Mcp-Method", method)
	return s.request(ctx, method, p, mirrored)
}

func (s *Session) setVersion(version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = version
}

func (s *Session) agreed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

func (m message) read(into any) error {
	if err := json.Unmarshal(m.Result, into); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return nil
}
