package approval

import "strings"

// TeamName returns a team as it is stored.
func TeamName(text string) string { return strings.ToLower(strings.TrimSpace(Clean(text))) }

// TeamTool is a team, and a tool of which it has calls.
type TeamTool struct{ Team, Tool string }
