package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/approval"
)

const (
	separator      = "__" // between a server's name and its tool's
	maxServerTools = 2000
)

// A name is shown to reviewers, so it must hold nothing invisible.
var visibleName = regexp.MustCompile(`^[\pL\pN\pP\pS ]{1,128}$`)

// relist reads every page of the server's tools, and publishes them if they have changed.
func (s *server) relist(l *link) error {
	ctx, cancel := context.WithTimeout(l.usable, connectTimeout)
	defer cancel()
	var offer []*mcp.Tool
	for tool, err := range l.session.Tools(ctx, nil) {
		if err != nil {
			return listFault(err)
		}
		if offer = append(offer, tool); len(offer) > maxServerTools {
			return fmt.Errorf("it lists more than %d tools", maxServerTools)
		}
	}
	if !reflect.DeepEqual(offer, s.offer) {
		s.offer = offer
		s.adopt(offer)
		s.catalog.publish()
	}
	return nil
}

func listFault(err error) error {
	switch answer := serverError(err); {
	case answer != nil:
		return fmt.Errorf("it answered the request for its tools with error %d", answer.Code)
	case errors.Is(err, context.Canceled):
		return errLost
	default:
		return errors.New("its tools could not be listed: " + cause(err))
	}
}

// adopt leaves out a tool whose arguments cannot be checked, and keeps the rest.
func (s *server) adopt(offer []*mcp.Tool) {
	var tools []*Tool
	var faults []string
	for _, listed := range offer {
		tool, err := s.tool(listed)
		if err != nil {
			fault := approval.Clean(s.secrets.hide(fmt.Sprintf("%s is left out: %v", quote(listed.Name), err)))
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

// tool takes only the name, description and schema from the server. Its title
// and annotations are the server's word about itself, and decide nothing.
func (s *server) tool(listed *mcp.Tool) (*Tool, error) {
	if !visibleName.MatchString(listed.Name) {
		return nil, errors.New("its name must be 1 to 128 visible characters")
	}
	t, _ := s.catalog.configured(s.name + separator + listed.Name) // New has reported the entry's problems
	t.server = s
	t.Description = cmp.Or(t.Description, approval.Clean(s.secrets.hide(listed.Description)))
	schema, err := json.Marshal(listed.InputSchema)
	if err == nil {
		err = t.setSchema(schema, serverCompiler())
	}
	if err != nil {
		return nil, fmt.Errorf("its schema %w", err)
	}
	// The SDK loses the written order, of which only the list of required names keeps a trace.
	rank := func(p Property) uint { return uint(slices.Index(t.schema.Required, p.Name)) }
	slices.SortStableFunc(t.properties, func(a, b Property) int { return cmp.Compare(rank(a), rank(b)) })
	return t, nil
}
