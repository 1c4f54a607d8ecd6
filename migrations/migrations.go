// Package migrations holds the schema, in one folder for each database.
package migrations

import "embed"

// Files are goose migrations under sqlite/ and postgres/.
//
//go:embed sqlite/*.sql postgres/*.sql
var Files embed.FS
