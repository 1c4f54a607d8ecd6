package mcp

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// Mirror is an argument that a tool wants repeated in a header, for gateways to route by.
type Mirror struct {
	header string
	path   []string
}

// annotated is what a schema says of headers.
type annotated struct {
	Type       json.RawMessage      `json:"type"`
	Header     json.RawMessage      `json:"x-mcp-header"`
	Properties map[string]annotated `json:"properties"`
}

var (
	headerName = regexp.MustCompile("^\"[A-Za-z0-9!#$%&'*+.^_`|~-]+\"$")
	primitive  = regexp.MustCompile(`"(string|integer|boolean)"`)
)

// Mirrors returns what a schema's x-mcp-header annotations ask for.
func Mirrors(schema json.RawMessage) ([]Mirror, error) {
	var root annotated
	_ = json.Unmarshal(schema, &root) // a property's schema may be `true`, which asks for nothing
	return root.collect(nil, nil)
}

func (a annotated) collect(path []string, found []Mirror) (_ []Mirror, err error) {
	for name, property := range a.Properties {
		here := append(slices.Clip(path), name)
		if property.Header != nil {
			header := http.CanonicalHeaderKey("Mcp-Param-" + strings.Trim(string(property.Header), `"`))
			taken := slices.ContainsFunc(found, func(m Mirror) bool { return m.header == header })
			if taken || !headerName.Match(property.Header) || !primitive.Match(property.Type) {
				return nil, fmt.Errorf("has an x-mcp-header on %q that is repeated, is no header's name, or is not on a string, integer or boolean", name)
			}
			found = append(found, Mirror{header, here})
		}
		if found, err = property.collect(here, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (c Call) header() http.Header {
	header := http.Header{"Mcp-Name": {headerValue(c.Name)}}
	for _, m := range c.Mirrors {
		value := json.RawMessage(c.Arguments)
		for _, name := range m.path {
			value = approval.Arguments(value).Get(name)
		}
		if !approval.Present(value) {
			continue
		}
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = approval.Canonical(value) // 5.0 is the integer 5
		}
		header.Set(m.header, headerValue(text))
	}
	return header
}

var needsEncoding = regexp.MustCompile(`^ | $|[^ -~]|^=\?base64\?.*\?=$`)

func headerValue(text string) string {
	if needsEncoding.MatchString(text) {
		return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}
