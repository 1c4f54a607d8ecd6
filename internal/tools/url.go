package tools

import (
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"countersign/internal/approval"
)

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// template is a URL with {name} placeholders in its path or query.
type template struct {
	parts []string // the text around the placeholders
	names []string
}

// parseTemplate's errors never quote the URL, which may hold a key.
func parseTemplate(text string) (*template, error) {
	t := &template{parts: placeholder.Split(text, -1)}
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		t.names = append(t.names, match[1])
	}
	// "z" cannot complete a percent escape, so one that a placeholder would complete is refused.
	sample := strings.Join(t.parts, "z")
	_, afterScheme, _ := strings.Cut(t.parts[0], "://")
	u, err := url.Parse(sample)
	switch {
	case len(t.names) > 0 && !strings.ContainsAny(afterScheme, "/?"):
		return nil, errors.New("a {placeholder} may stand only in the path or the query, so that no argument can choose the host")
	case strings.ContainsAny(sample, "{}"):
		return nil, errors.New("has a brace that is not part of a {placeholder}; write a literal one as %7B or %7D")
	case strings.ContainsAny(sample, "# "):
		return nil, errors.New("has a space or a #; write them as %20 and %23")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must be a valid http:// or https:// URL")
	}
	for i := range t.parts {
		t.parts[i] = escapeLiteral(t.parts[i])
	}
	return t, nil
}

// A path with one of these would be escaped afresh by net/url, which turns an argument's %2F back into a slash.
var unescaped = regexp.MustCompile("[^!-~]|[\"<>\\\\^`|]")

func escapeLiteral(text string) string { return unescaped.ReplaceAllStringFunc(text, url.PathEscape) }

func (t *template) expand(args approval.Arguments) (*url.URL, error) {
	text := t.parts[0]
	for i, name := range t.names {
		value, err := urlValue(name, args.Get(name))
		if err != nil {
			return nil, err
		}
		if strings.Contains(text, "?") {
			text += url.QueryEscape(value) + t.parts[i+1]
		} else {
			text += url.PathEscape(value) + t.parts[i+1]
		}
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, approval.Errorf(approval.InvalidArguments, "The arguments do not make a valid URL.")
	}
	return u, nil
}

func urlValue(name string, value json.RawMessage) (string, error) {
	at := place{name}
	if value == nil {
		return "", at.refuse("is required")
	}
	if value[0] == '{' || value[0] == '[' || string(value) == "null" {
		return "", at.refuse("goes into a URL, so it must be a string, a number or a boolean")
	}
	text := plainText(value)
	if text == "" || text == "." || text == ".." {
		return "", at.refuse(`goes into a URL, so it cannot be empty, "." or ".."`)
	}
	return text, nil
}

// encodeForm keeps the arguments' order and digits. An array repeats its name.
func encodeForm(fields []approval.Field) string {
	var pairs []string
	for _, f := range fields {
		var values []json.RawMessage
		if f.Value[0] != '[' || json.Unmarshal(f.Value, &values) != nil {
			values = []json.RawMessage{f.Value}
		}
		for _, value := range values {
			pairs = append(pairs, url.QueryEscape(f.Name)+"="+url.QueryEscape(plainText(value)))
		}
	}
	return strings.Join(pairs, "&")
}

// plainText returns a string's content, nothing for null, and the JSON of anything else.
func plainText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
