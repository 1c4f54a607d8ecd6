package llm

import (
	"regexp"

	"countersign/internal/approval"
)

var (
	validName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	invalidRune = regexp.MustCompile(`^[^A-Za-z_]|[^A-Za-z0-9_-]`)
)

// ToolName returns a name that every provider accepts: name itself if it is
// one. Otherwise a hash keeps apart names that would look alike once cleaned.
func ToolName(name string) string {
	if validName.MatchString(name) {
		return name
	}
	const room, hashed = 51, 12
	return approval.Prefix(invalidRune.ReplaceAllString(name, "_"), room) + "_" + approval.Hash(name)[:hashed]
}
