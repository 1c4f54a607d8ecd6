package audit

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// leastOfID is how much of a call's id a search must give. A short number is in many ids by chance.
const leastOfID = 8

var (
	digitsOnly = regexp.MustCompile(`^\d+$`)
	timestamp  = regexp.MustCompile(`\d{4}-\d\d-\d\d[t ]\d\d:\d\d:\d\d(\.\d+)?`)
	decimals   = regexp.MustCompile(`^\d\.\d`)
	thousands  = regexp.MustCompile(`^\d,\d{3}\b`)
)

// matcher looks for a text in calls, as pages show them.
type matcher struct {
	today               *policy.Snapshot // for the tools' titles
	sought              []string         // as typed and, for text copied from an export, without its escapes
	isNumber, onlyWhole bool
}

func newMatcher(today *policy.Snapshot, text string, onlyWhole bool) matcher {
	return matcher{today, slices.Compact([]string{fold(text), fold(unescape(text))}), digitsOnly.MatchString(text), onlyWhole}
}

func (m matcher) match(c approval.Call) (best store.Match) {
	text := fold(m.shown(c))
	if m.isNumber && strings.Contains(text, m.sought[0]) {
		text = timestamp.ReplaceAllString(text, " ")
	}
	for _, sought := range m.sought {
		best = max(best, find(text, sought))
	}
	if m.onlyWhole && best != store.WholeMatch {
		return store.NoMatch
	}
	return best
}

// shown joins a call's texts with NUL, so that no match spans two.
func (m matcher) shown(c approval.Call) string {
	unit := money.Of(c)
	texts := []string{
		c.Requester, c.Via, c.Tool, m.today.ToolTitle(c.Tool), c.Rule, c.Reason, c.Context, unit.Format(c.Amount), unit.Plain(c.Amount),
		readable(string(c.Arguments)), readable(string(c.OriginalArguments)), readable(c.Result), c.SettledBy, c.Team,
	}
	if len(m.sought[0]) >= leastOfID {
		texts = append(texts, c.ID)
	}
	texts = slices.AppendSeq(slices.AppendSeq(texts, maps.Keys(c.Metadata)), maps.Values(c.Metadata))
	texts = append(texts, c.Profile.Pairs()...)
	for _, r := range c.Reviews {
		texts = append(texts, r.Reviewer, r.For, r.Role, r.Reason, r.Note)
	}
	for _, f := range c.Findings {
		texts = append(texts, f.Reviewer, f.For, f.Reason, f.Note)
	}
	for _, comment := range c.Comments {
		texts = append(texts, comment.By, comment.Text)
	}
	return strings.Join(texts, "\x00")
}

// readable takes the escapes out of what looks like JSON. It may be cut short, so it is not parsed.
func readable(text string) string {
	if !strings.Contains(text, `\`) || !strings.Contains(text, `"`) {
		return text
	}
	return unescape(text)
}

// unescape leaves alone a backslash that begins none of JSON's escapes.
func unescape(text string) string {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, `\`)
		if out.WriteString(plain); !found {
			return out.String()
		}
		r, size := escaped(rest)
		if utf16.IsSurrogate(r) && strings.HasPrefix(rest[size:], `\u`) {
			second, more := escaped(rest[size+1:])
			r, size = utf16.DecodeRune(r, second), size+1+more
		}
		out.WriteRune(r)
		text = rest[size:]
	}
}

// escaped returns the character that the text after a backslash stands for, and how much of it that takes.
func escaped(text string) (r rune, size int) {
	if text == "" {
		return '\\', 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[0]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 1
	}
	if text[0] == 'u' && len(text) >= 5 {
		if n, err := strconv.ParseUint(text[1:5], 16, 16); err == nil {
			return rune(n), 5
		}
	}
	return '\\', 0
}

// fold makes texts equal that differ in letter case, or in how their accents are encoded.
func fold(text string) string {
	text = strings.ToLower(text)
	if utf8.RuneCountInString(text) == len(text) {
		return text
	}
	return norm.NFC.String(cases.Fold().String(text))
}

func find(text, sought string) (best store.Match) {
	for from := 0; ; {
		i := strings.Index(text[from:], sought)
		if i < 0 {
			return best
		}
		start := from + i
		end := start + len(sought)
		if !withinWord(text, start) && !withinWord(text, end) && !withinNumber(text, start, end) {
			return store.WholeMatch
		}
		best, from = store.PartialMatch, start+1
	}
}

// withinWord reports whether a letter or digit stands on both sides of a place.
func withinWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return unicode.In(before, unicode.Letter, unicode.Digit) && unicode.In(after, unicode.Letter, unicode.Digit)
}

// withinNumber reports whether a match is part of a longer number, as 1, 500 and 25 are of 1,500.25.
// Decimals may follow it, so that 1003 finds 1003.00.
func withinNumber(text string, start, end int) bool {
	if start >= 2 && (thousands.MatchString(text[start-2:]) || decimals.MatchString(text[start-2:])) {
		return true
	}
	return thousands.MatchString(text[end-1:])
}
