package proof

import (
	"slices"

	"countersign/internal/approval"
)

// Chain is the keys that a log has had.
type Chain struct {
	Current   string
	Rotations []Rotation // oldest first
}

// ChainOf follows log.key_rotated events, in sealed order, both ways from a key
// that is trusted. It passes over any event that does not link up.
func ChainOf(trusted string, events []approval.Record) Chain {
	var signed []Rotation
	for _, event := range events {
		if r, err := OpenRotation(event); err == nil {
			signed = append(signed, r)
		}
	}
	c := Chain{Current: trusted}
	for _, r := range signed {
		if r.OldKey == c.Current && !c.Has(r.NewKey) {
			c.Current, c.Rotations = r.NewKey, append(c.Rotations, r)
		}
	}
	for _, r := range slices.Backward(signed) {
		earlier := len(c.Rotations) == 0 || r.Seq < c.Rotations[0].Seq
		if earlier && r.NewKey == c.KeyAt(0) && !c.Has(r.OldKey) {
			c.Rotations = slices.Insert(c.Rotations, 0, r)
		}
	}
	return c
}

// Keys returns the public keys, oldest first.
func (c Chain) Keys() []string {
	var keys []string
	for _, r := range c.Rotations {
		keys = append(keys, r.OldKey)
	}
	return append(keys, c.Current)
}

// Has reports whether the key is or was the log's.
func (c Chain) Has(key string) bool {
	_, replaced := c.Replaced(key)
	return replaced || key == c.Current
}

// Replaced returns the rotation that retired a key.
func (c Chain) Replaced(key string) (Rotation, bool) {
	if i := slices.IndexFunc(c.Rotations, func(r Rotation) bool { return r.OldKey == key }); i >= 0 {
		return c.Rotations[i], true
	}
	return Rotation{}, false
}

// KeyAt returns the key in force at an event. An unsealed one comes after every rotation.
func (c Chain) KeyAt(seq int64) string {
	for _, r := range c.Rotations {
		if seq != approval.Unsealed && seq <= r.Seq {
			return r.OldKey
		}
	}
	return c.Current
}

// OpenErasure takes an erasure only from the key in force at its place.
func (c Chain) OpenErasure(r approval.Record) ([]int64, error) {
	key, err := ParseKey(c.KeyAt(r.Seq))
	if err != nil {
		return nil, err
	}
	return OpenErasure(r, key)
}
