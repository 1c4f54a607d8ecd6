package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

// The size limits, in bytes unless the name says otherwise.
const (
	MaxBody         = 1 << 20
	MaxMessage      = 64 << 10
	MaxArguments    = 256 << 10
	MaxDepth        = 32
	MaxCallsInStep  = 64
	MaxResult       = 1 << 20
	MaxLoggedResult = 4 << 10
	MaxReason       = 8 << 10 // also a note or a comment
	MaxProfile      = 8 << 10 // its keys and values together
	MaxName         = 320     // an id, email, key or name from outside
)

// NewID returns an unguessable id that sorts by time, such as "call_019b…".
func NewID(kind string) string {
	id := uuid.Must(uuid.NewV7())
	return kind + "_" + hex.EncodeToString(id[:])
}

// Hash returns the SHA-256, in hex, of the parts with a NUL between them.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// Clean replaces NUL and invalid UTF-8, which PostgreSQL refuses, with U+FFFD.
func Clean(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Name makes an id or name from outside fit to store and look up.
func Name(s string) string { return Prefix(Clean(s), MaxName) }

// Prefix returns at most the first n bytes of s, without splitting a character.
func Prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// CutNotice ends a result that was longer than MaxResult.
const CutNotice = "\n[The output was cut here, at the limit of 1 MiB.]"

// MarkCut shortens a result to MaxResult, and says so at its end.
func MarkCut(result string) string { return Prefix(result, MaxResult-len(CutNotice)) + CutNotice }

// ShortenedNotice ends a text of which the model is sent only the start. The record has all of it.
const ShortenedNotice = "\n[Shortened to fit the context window: the rest is cut off.]"

// Count returns, say, "1 call" or "2 calls".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
