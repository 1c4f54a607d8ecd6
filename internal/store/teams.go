package store

import (
	"context"

	"countersign/internal/approval"
)

// TeamTools returns, in order and up to the limit, each team and tool that some call has.
// It leaps through their index, so it costs as much as there are of those and not as there are calls.
func (q Queries) TeamTools(ctx context.Context, limit int) ([]approval.TeamTool, error) {
	first := func(condition string) string {
		return `(SELECT id FROM calls WHERE team <> '' AND ` + condition + ` ORDER BY team, tool LIMIT 1)`
	}
	// SQLite would walk all of a pair's calls to get past (team, tool) as one value.
	next := `coalesce(` + first(`team = found.team AND tool > found.tool`) + `, ` + first(`team > found.team`) + `)`
	return all(ctx, q, func(t *approval.TeamTool) []any { return []any{&t.Team, &t.Tool} }, `
		WITH RECURSIVE found (team, tool, n) AS (
			SELECT team, tool, 1 FROM calls WHERE id = `+first(`TRUE`)+`
			UNION ALL
			SELECT c.team, c.tool, found.n + 1 FROM found JOIN calls c ON c.id = `+next+` WHERE found.n < $1)
		SELECT team, tool FROM found`, limit)
}
