package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"countersign/internal/approval"
	"countersign/internal/schema"
	"countersign/internal/tools/mcp"
)

// separator stands between a server's name and its tool's.
const separator = "__"

// A name is shown to reviewers, so it must hold nothing invisible.
var visibleName = regexp.MustCompile(`^[\pL\pN\pP\pS ]{1,128}$`)

// relist reads every page of the server's tools, and publishes them if they have changed.
func (s *server) relist(l *link) error {
	ctx, cancel := context.WithTimeout(l.usable, connectTimeout)
	defer cancel()
	offer, err := l.session.Tools(ctx)
	if err != nil {
		return listFault(err)
	}
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if !reflect.DeepEqual(offer, s.offer) {
		s.offer = offer
		s.adopt(offer)
		s.catalog.Load().publish()
	}
	return nil
}

// moveTo lists the server's tools in another catalog, with that one's settings.
func (s *server) moveTo(c *Catalog) {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if s.catalog.Swap(c) != c {
		s.adopt(s.offer)
		c.publish()
	}
}

func listFault(err error) error {
	switch answer, answered := errors.AsType[*mcp.Error](err); {
	case answered:
		return fmt.Errorf("it answered the request for its tools with error %d", answer.Code)
	case errors.Is(err, mcp.ErrLongList):
		return err
	case errors.Is(err, context.Canceled), errors.Is(err, mcp.ErrLost):
		return mcp.ErrLost
	default:
		return errors.New("its tools could not be listed: " + cause(err))
	}
}

// adopt leaves out a tool whose arguments cannot be checked, and keeps the rest.
func (s *server) adopt(offer []mcp.Tool) {
	var tools []*Tool
	var faults []string
	for _, listed := range offer {
		tool, err := s.tool(listed)
		if err != nil {
			fault := approval.Clean(s.allSecrets().hide(fmt.Sprintf("%s is left out: %v", quote(listed.Name), err)))
			s.log.Warn("an MCP server's tool cannot be used", "cause", fault)
			faults = append(faults, fault)
			continue
		}
		tools = append(tools, tool)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools, s.leftOut = tools, shorten(strings.Join(faults, "; "), 1000)
}

// tool takes the name, description and schemas from the server. Its title and
// annotations are the server's word about itself, and decide nothing.
func (s *server) tool(listed mcp.Tool) (*Tool, error) {
	if !visibleName.MatchString(listed.Name) {
		return nil, errors.New("its name must be 1 to 128 visible characters")
	}
	t := new(*s.catalog.Load().entry(s.name + separator + listed.Name))
	t.mcp = &mcpTool{server: s, listed: listed}
	t.mcp.outputSchema = sync.OnceValue(func() *OutputSchema { return t.mcp.compileOutputSchema(len(t.editableNames) > 0) })
	t.Description = cmp.Or(t.Description, approval.Clean(s.allSecrets().hide(listed.Description)))
	err := t.setServerSchema(listed.InputSchema)
	if err == nil {
		t.mcp.mirrors, err = mcp.Mirrors(t.Schema)
	}
	if err != nil {
		return nil, fmt.Errorf("its schema %w", err)
	}
	return t, nil
}

// setServerSchema takes a schema as written or, failing that, in today's spelling.
func (t *Tool) setServerSchema(listed json.RawMessage) error {
	var written bytes.Buffer
	if len(listed) > 0 {
		if err := json.Compact(&written, bytes.ToValidUTF8(listed, []byte("\uFFFD"))); err != nil {
			return err
		}
	}
	if t.setSchema(written.Bytes(), serverCompiler()) == nil {
		return nil
	}
	return t.setSchema(schema.Modern(written.Bytes()), serverCompiler())
}
