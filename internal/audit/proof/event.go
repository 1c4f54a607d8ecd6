package proof

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/approval"
)

// Fault returns the error that names a bad event.
func Fault(e approval.Envelope, why error) error { return fmt.Errorf("%s: %w", e.Name(), why) }

// ErrContentGone is the fault of an event that should have its content.
var ErrContentGone = errors.New("its content is missing, and no erasure accounts for that")

var errInserted = errors.New("it was inserted: the sealed log has no such place")

// Follow appends a sealed event, if it is the next and has the hashes that belong there. Its Hashes may
// be only the start of what was stored. They prove nothing, but tell which event is the bad one.
func (t *Tree) Follow(r approval.Record) error {
	switch {
	case r.Seq > t.size:
		return fmt.Errorf("the event with seq %d is missing; the next is %s", t.size, r.Name())
	case r.Seq < t.size:
		return Fault(r.Envelope, errInserted)
	}
	hashes := t.Append(Leaf(r.Envelope))
	if leaf := r.Hashes[:min(len(r.Hashes), tlog.HashSize)]; len(leaf) == 0 || !bytes.HasPrefix(hashes, leaf) {
		return Fault(r.Envelope, errors.New("it was changed, moved or inserted after sealing"))
	}
	if len(r.Hashes) != hintSize && !bytes.Equal(hashes, r.Hashes) {
		return Fault(r.Envelope, errors.New("the tree's hashes here do not match: they were changed, or an earlier event was, with its own hash"))
	}
	return nil
}

// ContentOf checks an event's content against its envelope, and returns it, or nil if it has none.
func ContentOf(r approval.Record) (*approval.Event, error) {
	if r.Body == "" {
		return nil, nil
	}
	if !r.Intact() {
		return nil, Fault(r.Envelope, errors.New("its content was changed"))
	}
	event, err := r.Event()
	if err != nil {
		return nil, Fault(r.Envelope, fmt.Errorf("its content is not an event: %w", err))
	}
	said := event.Envelope()
	said.Seq, said.ID, said.SealedAt, said.ContentSHA256 = r.Seq, r.ID, r.SealedAt, r.ContentSHA256
	if Leaf(said) != Leaf(r.Envelope) {
		return nil, Fault(r.Envelope, errors.New("its envelope and its content disagree"))
	}
	if r.Type == approval.EventKeyRotated && r.Seq == approval.Unsealed { // a real one is sealed as it is logged
		return nil, Fault(r.Envelope, ErrForgedRotation)
	}
	return &event, nil
}

// Visitor takes an event that has passed, with the content that ContentOf returned.
type Visitor func(r approval.Record, content *approval.Event)
