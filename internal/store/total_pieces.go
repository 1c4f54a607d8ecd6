package store

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"

	"countersign/internal/approval"
)

// Costs are in the time that it takes to read one call.
const (
	keptFrom = 32 // the cost of a span's pieces from which their sum is kept
	sumCost  = 8  // of reading a kept sum
)

// span is the microseconds from start to just before end.
type span struct{ start, end int64 }

// aligned returns the shortest span around s whose length is a power of two, and whose start is a multiple of that.
func (s span) aligned() span {
	length := int64(1) << bits.Len64(uint64(s.start^(s.end-1)))
	start := s.start &^ (length - 1)
	return span{start, start + length}
}

// piece is one call of a total, or the sum of a span.
type piece struct {
	span

	id             string // empty for a sum
	amount         approval.Amount
	team, currency string
	counts         bool // by its outcome
	own            bool // it is the call that is judged

	shares, latest string   // a sum's, as JSON
	parts          []*piece // of a sum that is yet to be added up
}

// join replaces pieces by one wherever a sum within a span is worth keeping. It also
// returns all those sums, each after its parts. Pieces are newest first.
func join(pieces []*piece, within span) (fewer, sums []*piece) {
	if len(pieces) < 2 {
		return pieces, nil
	}
	whole := span{pieces[len(pieces)-1].start, pieces[0].end}.aligned()
	if half := (whole.end - whole.start) / 2; half > 0 {
		middle := slices.IndexFunc(pieces, func(p *piece) bool { return p.start < whole.start+half })
		newer, newerSums := join(pieces[:middle], within)
		older, olderSums := join(pieces[middle:], within)
		pieces, sums = slices.Concat(newer, older), append(newerSums, olderSums...)
	}
	if whole.start < within.start || whole.end > within.end || !worthJoining(pieces) {
		return pieces, sums
	}
	sum := &piece{span: whole, parts: pieces}
	return []*piece{sum}, append(sums, sum)
}

func worthJoining(pieces []*piece) bool {
	cost := 0
	for _, p := range pieces {
		switch {
		case p.own: // the sum would lack it
			return false
		case p.id == "":
			cost += sumCost
		default:
			cost++
		}
	}
	return cost >= keptFrom
}

// addUp works out a sum from its parts.
func (p *piece) addUp() error {
	sum, err := sumOf(p.parts)
	if err != nil {
		return err
	}
	shares, err := json.Marshal(sum.Shares)
	if err != nil {
		return err
	}
	latest, err := json.Marshal(sum.Latest)
	p.shares, p.latest, p.parts = string(shares), string(latest), nil
	return err
}

func sumOf(pieces []*piece) (sum approval.Sum, err error) {
	for _, p := range pieces {
		if p.id == "" {
			if err := p.addTo(&sum); err != nil {
				return sum, fmt.Errorf("read a kept sum: %w", err)
			}
		} else if p.counts && !p.own {
			sum.AddCall(p.id, p.team, p.currency, p.amount)
		}
	}
	return sum, nil
}

func (p *piece) addTo(sum *approval.Sum) error {
	var kept approval.Sum
	if err := json.Unmarshal([]byte(p.shares), &kept.Shares); err != nil {
		return err
	}
	if len(sum.Latest) < approval.LatestShown {
		if err := json.Unmarshal([]byte(p.latest), &kept.Latest); err != nil {
			return err
		}
	}
	sum.Add(kept)
	return nil
}
