package proof

import (
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/approval"
)

// Leaf returns the hash under which an envelope enters the tree. No field can
// hold a NUL, so the text has one reading.
func Leaf(e approval.Envelope) tlog.Hash {
	return tlog.RecordHash([]byte(strings.Join([]string{
		strconv.FormatInt(e.Seq, 10), strconv.FormatInt(e.ID, 10), string(e.Type), stamp(e.At), stamp(e.SealedAt),
		e.CallID, e.Agent, e.Tool, e.Rule, string(e.Decision), string(e.Outcome), e.Reviewer, e.ContentSHA256,
	}, "\x00")))
}

// Tree is the right edge of a Merkle tree, which is enough to extend it and to
// find its root. The zero Tree is empty.
type Tree struct {
	size  int64
	peaks []tlog.Hash // of its complete subtrees, largest first
}

// ErrHashes means that the stored hashes of a tree are missing or cut short.
var ErrHashes = errors.New("some of the tree's hashes are missing")

// LoadTree returns the tree of the first size events. stored gives what Append
// returned for an event; it is asked about a few only.
func LoadTree(size int64, stored func(seq int64) ([]byte, error)) (Tree, error) {
	var t Tree
	for t.size < size {
		level := bits.Len64(uint64(size-t.size)) - 1
		t.size += 1 << level
		hashes, err := stored(t.size - 1)
		if err != nil {
			return Tree{}, err
		}
		if len(hashes) != (level+1)*tlog.HashSize {
			return Tree{}, ErrHashes
		}
		t.peaks = append(t.peaks, tlog.Hash(hashes[level*tlog.HashSize:]))
	}
	return t, nil
}

// Size returns the number of leaves.
func (t *Tree) Size() int64 { return t.size }

// Append adds a leaf, and returns its hash followed by that of each subtree that it completes.
func (t *Tree) Append(hash tlog.Hash) []byte {
	stored := slices.Clone(hash[:])
	for range bits.TrailingZeros64(uint64(^t.size)) {
		top := len(t.peaks) - 1
		hash, t.peaks = tlog.NodeHash(t.peaks[top], hash), t.peaks[:top]
		stored = append(stored, hash[:]...)
	}
	t.peaks = append(t.peaks, hash)
	t.size++
	return stored
}

// Root returns the hash that commits to every leaf.
func (t *Tree) Root() tlog.Hash {
	// The root of a tree is made from exactly its peaks, so this cannot fail.
	root, _ := tlog.TreeHash(t.size, tlog.HashReaderFunc(func([]int64) ([]tlog.Hash, error) { return t.peaks, nil }))
	return root
}
