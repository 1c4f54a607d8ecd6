package mcp

import "io"

const (
	// MaxMessage is how much of one message is kept whole.
	MaxMessage = 16 << 20
	// maxAbridged ends a message that abridging does not shorten, which is then not JSON.
	maxAbridged = MaxMessage + 1<<20

	keptOfString = 1 << 10
	// resultDepth is that of a result's own members, such as isError.
	resultDepth = 2
)

// abridger passes JSON on, and once a message is longer than MaxMessage, only
// what keeps it valid and tells how the call ended: the id and isError may come
// last. So a reply of any length has an outcome, in bounded memory.
type abridger struct {
	from   io.Reader
	byLine bool // each line is a message; otherwise the whole stream is
	state  abridging
}

// abridging is where a message has been read to.
type abridging struct {
	kept, depth int
	inString    bool
	stringBytes int
	escape      int  // bytes left of an escape, or -1 just after its backslash
	cutString   bool // the rest of this string is dropped
	cutDepth    int  // the rest of the container at this depth is dropped; 0 for none
}

func (a *abridger) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(p) > 0 {
		var n int
		n, err = a.from.Read(p)
		for _, b := range p[:n] {
			if a.byLine && b == '\n' {
				a.state = abridging{}
			} else if !a.state.keeps(b) {
				continue
			}
			p[kept] = b
			kept++
		}
	}
	return kept, err
}

func (s *abridging) keeps(b byte) bool {
	if s.inString {
		s.readString(b)
	} else {
		s.readStructure(b)
	}
	if s.cutString || s.cutDepth > 0 || s.kept >= maxAbridged {
		return false
	}
	s.kept++
	return true
}

// tooLong leaves a little for what surrounds the message on its line, so that decode sees that it was abridged.
func (s *abridging) tooLong() bool { return s.kept >= MaxMessage+keptOfString }

func (s *abridging) readString(b byte) {
	s.stringBytes++
	switch {
	case s.escape < 0 && b == 'u':
		s.escape = 4
	case s.escape != 0:
		s.escape = max(s.escape-1, 0)
	case b == '"':
		s.inString, s.cutString = false, false
	default:
		s.cutString = s.tooLong() && s.stringBytes > keptOfString
		if b == '\\' {
			s.escape = -1
		}
	}
}

func (s *abridging) readStructure(b byte) {
	switch b {
	case '"':
		s.inString, s.stringBytes = true, 0
	case '{', '[':
		s.depth++
	case '}', ']':
		if s.depth == s.cutDepth {
			s.cutDepth = 0
		}
		s.depth--
	case ',':
		if s.cutDepth == 0 && s.depth > resultDepth && s.tooLong() {
			s.cutDepth = s.depth
		}
	}
}
