// Package proof is what makes the log provable: the Merkle tree, signed
// checkpoints, the pack's format and the verifier. It knows no database.
package proof

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Origin names the key, and is the first line of a checkpoint.
const Origin = "countersign"

// Checkpoint commits to the first Size events of the log.
type Checkpoint struct {
	Size int64
	Root tlog.Hash
	Time time.Time
}

func (c Checkpoint) text() string {
	return fmt.Sprintf("%s\n%d\n%s\ntime %s\n", Origin, c.Size, c.Root, stamp(c.Time))
}

// Sign returns the checkpoint as a signed note.
func (c Checkpoint) Sign(key note.Signer) (string, error) {
	signed, err := note.Sign(&note.Note{Text: c.text()}, key)
	return string(signed), err
}

// OpenCheckpoint reads a signed checkpoint and checks its signature. It takes
// the text as people keep it: indented, with CRLF, or between blank lines.
func OpenCheckpoint(signed, publicKey string) (Checkpoint, error) {
	key, err := ParseKey(publicKey)
	if err != nil {
		return Checkpoint{}, err
	}
	var tidied strings.Builder
	for line := range strings.Lines(Trim(signed)) {
		tidied.WriteString(strings.TrimSpace(line) + "\n")
	}
	opened, err := note.Open([]byte(tidied.String()), note.VerifierList(key))
	if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
		return Checkpoint{}, ErrOtherKey
	}
	if _, bad := errors.AsType[*note.InvalidSignatureError](err); bad {
		return Checkpoint{}, errors.New("its signature does not match its text")
	}
	if err != nil {
		return Checkpoint{}, errNoCheckpoint
	}
	return parseCheckpoint(opened.Text)
}

// ErrOtherKey is the fault of a checkpoint that bears no signature of the key.
var ErrOtherKey = errors.New("it was signed with another key")

var errNoCheckpoint = errors.New("it is not a checkpoint as `countersign audit checkpoint` prints one")

func parseCheckpoint(text string) (Checkpoint, error) {
	lines := strings.Split(text, "\n")
	if len(lines) != 5 || lines[0] != Origin {
		return Checkpoint{}, errNoCheckpoint
	}
	size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
	root, rootErr := tlog.ParseHash(lines[2])
	at, timeErr := time.Parse("time "+time.RFC3339, lines[3])
	if errors.Join(sizeErr, rootErr, timeErr) != nil {
		return Checkpoint{}, errNoCheckpoint
	}
	return Checkpoint{int64(size), root, at}, nil
}

// ParseKey reads a public key.
func ParseKey(publicKey string) (note.Verifier, error) {
	key, err := note.NewVerifier(Trim(publicKey))
	if err != nil {
		// The text is not repeated: it may be the private key, given by mistake.
		return nil, errors.New("the key is not a public key as `countersign audit key` prints one (countersign+…+…)")
	}
	return key, nil
}

// Trim drops the byte order mark and the space that editors put around a key or a checkpoint.
func Trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
