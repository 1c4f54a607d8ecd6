package proof

import "math/bits"

// IDSet is a set of event ids. Neighbours share a word, so it takes under a
// byte for each event of a log. The zero value is empty.
type IDSet struct{ words map[int64]uint64 }

func place(id int64) (word int64, bit uint64) { return id >> 6, 1 << (id & 63) }

// Add puts an id in the set.
func (s *IDSet) Add(id int64) {
	if s.words == nil {
		s.words = map[int64]uint64{}
	}
	word, bit := place(id)
	s.words[word] |= bit
}

// Has reports whether the id is in the set.
func (s *IDSet) Has(id int64) bool {
	word, bit := place(id)
	return s.words[word]&bit != 0
}

// Remove takes an id out, and reports whether it was there.
func (s *IDSet) Remove(id int64) bool {
	if !s.Has(id) {
		return false
	}
	word, bit := place(id)
	if s.words[word] &^= bit; s.words[word] == 0 {
		delete(s.words, word)
	}
	return true
}

// Min returns the lowest id, unless the set is empty.
func (s *IDSet) Min() (lowest int64, ok bool) {
	for word, set := range s.words {
		if id := word<<6 + int64(bits.TrailingZeros64(set)); !ok || id < lowest {
			lowest, ok = id, true
		}
	}
	return lowest, ok
}
