package tools

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
)

// describeItem returns the line that an item has in a result's text.
func describeItem(raw json.RawMessage) string {
	var p part
	if json.Unmarshal(raw, &p) != nil {
		return "[Malformed content, not shown]"
	}
	return p.String()
}

// readItem reports whether clients take an item. They throw a whole result away over one that they do not.
func readItem(raw json.RawMessage) (approval.Item, bool) {
	var read struct {
		approval.Item
		Annotations json.RawMessage `json:"annotations"` // bad ones cost only themselves
	}
	if json.Unmarshal(raw, &read) != nil {
		return approval.Item{}, false
	}
	item := approval.Item{Type: read.Type, Annotations: readItemAnnotations(read.Annotations)}
	switch r := read.Resource; read.Type {
	case "text":
		item.Text = read.Text
		return item, item.Text != nil
	case "image", "audio":
		item.Data, item.MIMEType = paddedBase64(read.Data), read.MIMEType
		return item, item.Data != nil && item.MIMEType != nil
	case "resource_link":
		item.URI, item.Name, item.Title, item.Description = read.URI, read.Name, read.Title, read.Description
		item.MIMEType, item.Size = read.MIMEType, read.Size
		return item, item.URI != nil && item.Name != nil
	case "resource":
		if r != nil {
			item.Resource, r.Blob = r, paddedBase64(r.Blob)
			return item, r.URI != nil && (r.Text != nil || r.Blob != nil)
		}
	}
	return item, false
}

// timestamp is RFC 3339 without the liberties that Go's parser allows.
var timestamp = regexp.MustCompile(`^[\d-]{10}T[\d:]{8}(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

func readItemAnnotations(raw json.RawMessage) *approval.ItemAnnotations {
	var a *approval.ItemAnnotations
	if json.Unmarshal(raw, &a) != nil || a == nil {
		return nil
	}
	if slices.ContainsFunc(a.Audience, func(role string) bool { return role != "user" && role != "assistant" }) {
		a.Audience = nil
	}
	if a.Priority != nil && (*a.Priority < 0 || *a.Priority > 1) {
		a.Priority = nil
	}
	if new(time.Time).UnmarshalText([]byte(a.LastModified)) != nil || !timestamp.MatchString(a.LastModified) {
		a.LastModified = ""
	}
	return a
}

// paddedBase64 returns data in the one spelling that every client reads, or nil if it is not base64.
func paddedBase64(data *string) *string {
	if data == nil {
		return nil
	}
	decoded, ok := decodeBase64(*data)
	if !ok {
		return nil
	}
	return new(base64.StdEncoding.EncodeToString(decoded))
}

func decodeBase64(text string) ([]byte, bool) {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	return decoded, err == nil
}
