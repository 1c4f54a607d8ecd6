package view

import (
	"encoding/json"
	"net/url"
	"strings"

	"countersign/internal/approval"
	"countersign/web/templates"
)

// Request returns what a call's tool is sent, or nil if the call has no request that its reader may see.
func Request(c approval.Call) *templates.RequestView {
	r := c.Request
	if r == nil {
		return nil
	}
	_, query, _ := strings.Cut(r.Path, "?")
	v := &templates.RequestView{Method: r.Method, Path: r.Path, Query: decodedPairs(query), ContentType: r.ContentType, Body: c.RequestBody()}
	switch {
	case r.ContentType != approval.JSONBody:
		v.Decoded.Fields = decodedPairs(r.Body)
	case nested(json.RawMessage(r.Body)) && !tooManyParts(r.Body): // without a Body it is the arguments, which are drawn already
		v.Decoded = Values{exactNames: true}.At(nil, json.RawMessage(r.Body))
	}
	return v
}

// decodedPairs reads a query or a form in its own order, which url.ParseQuery would lose.
func decodedPairs(encoded string) (list []templates.Argument) {
	if encoded == "" || strings.Count(encoded, "&") > mostParts {
		return nil
	}
	for pair := range strings.SplitSeq(encoded, "&") {
		name, text, _ := strings.Cut(pair, "=")
		value := templates.Value{Text: unescape(text)}
		if text == "" {
			value = templates.Value{Text: "Empty", Style: templates.StyleAbsent}
		}
		list = append(list, templates.Argument{Label: unescape(name), Value: value})
	}
	return list
}

func unescape(text string) string {
	plain, err := url.QueryUnescape(text)
	if err != nil {
		return text
	}
	return strings.ToValidUTF8(plain, "\ufffd")
}
