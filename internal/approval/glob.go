package approval

import "slices"

// Glob is a name pattern in which * stands for any text and ? for one
// character. It has nothing else, so that SQL's LIKE can say the same.
type Glob string

// Match reports whether the whole name fits the pattern.
func (g Glob) Match(name string) bool {
	pattern, text := []rune(g), []rune(name)
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p++
			t++
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(r rune) bool { return r != '*' })
}

// MatchAny reports whether the name fits one of the globs.
func MatchAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(g string) bool { return Glob(g).Match(name) })
}
