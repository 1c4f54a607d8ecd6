package approval

import "strings"

// TeamName returns a team as it is stored.
func TeamName(text string) string { return strings.ToLower(strings.TrimSpace(Clean(text))) }
