package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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

// Sorted returns the problems in the order of the file.
func (ps Problems) Sorted() Problems {
	return slices.SortedStableFunc(slices.Values(ps), func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

// JoinProblems merges errors into one Problems, in the order of the file.
func JoinProblems(errs ...error) error {
	var all Problems
	for _, err := range errs {
		if problems, ok := errors.AsType[Problems](err); ok {
			all = append(all, problems...)
		} else if err != nil {
			all = append(all, Problem{Message: err.Error()})
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all.Sorted()
}

// Problem places a message at a path such as "rules.2.when", or at the nearest
// key above it that the file has. A value that came from the environment is
// quoted as it is written in the file.
func (c *Config) Problem(path, format string, args ...any) Problem {
	at := path
	for c.lines[at] == 0 && strings.Contains(at, ".") {
		at = at[:strings.LastIndex(at, ".")]
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = c.Written(text)
		}
	}
	return Problem{Line: c.lines[at], Message: cmp.Or(path, "the file") + ": " + fmt.Sprintf(format, args...)}
}

// Written returns a value as the file has it, with each ${NAME} in place of
// what may be a secret.
func (c *Config) Written(value string) string {
	return cmp.Or(c.written[strings.TrimSpace(value)], value)
}

// Suggest returns the end of a message about a misspelt name: the nearest of
// the choices, or else all of them.
func Suggest(name string, choices []string) string {
	nearest, least := "", max(len(name)/3, 1)+1
	for _, choice := range choices {
		if d := distance(strings.ToLower(name), strings.ToLower(choice)); d < least {
			nearest, least = choice, d
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(choices) == 0:
		return "none is defined"
	}
	return "use one of " + strings.Join(choices, ", ")
}

// distance counts the insertions, deletions, replacements and swaps from a to b.
func distance(a, b string) int {
	var before, above []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = above[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(above[j], row[j-1], before[j-2])
			default:
				row[j] = 1 + min(above[j], row[j-1], above[j-1])
			}
		}
		before, above = above, row
	}
	return above[len(b)]
}
