package config

import (
	"fmt"
	"strings"
)

// Problem is one thing to change in the file.
type Problem struct {
	Line    int // 0 if unknown
	Message string
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.Message
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.Message)
}

// Problems is an error that lists them all.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Problem places a message at a path such as "rules.2.when", or at the nearest
// key above it that the file has.
func (c *Config) Problem(path, format string, args ...any) Problem {
	at := path
	for c.lines[at] == 0 && strings.Contains(at, ".") {
		at = at[:strings.LastIndex(at, ".")]
	}
	return Problem{Line: c.lines[at], Message: path + ": " + fmt.Sprintf(format, args...)}
}
