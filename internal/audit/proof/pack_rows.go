package proof

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/audit/sheet"
)

// rowSet remembers rows in 16 bytes each. A short digest will do, because its
// key is drawn after the pack was made.
type rowSet struct {
	mac   hash.Hash
	count int64
	parts [256][]expected // by digest, so that growing never copies much
}

type expected struct {
	digest uint64
	seq    int64 // of the event that holds the row; taken once it was seen
}

const taken = -1

func newRowSet() *rowSet { return &rowSet{mac: hmac.New(sha256.New, []byte(rand.Text()))} }

func (s *rowSet) digest(text []byte) uint64 {
	s.mac.Reset()
	s.mac.Write(text)
	return binary.BigEndian.Uint64(s.mac.Sum(nil))
}

func (s *rowSet) add(text []byte, seq int64) {
	digest := s.digest(text)
	s.parts[byte(digest)] = append(s.parts[byte(digest)], expected{digest, seq})
	s.count++
}

func byDigest(a, b expected) int { return cmp.Compare(a.digest, b.digest) }

func (s *rowSet) sort() {
	for _, part := range s.parts {
		slices.SortFunc(part, byDigest)
	}
}

// take reports whether the sorted set has the row, and has not given it before.
func (s *rowSet) take(text []byte) bool {
	want := expected{digest: s.digest(text)}
	part := s.parts[byte(want.digest)]
	i, _ := slices.BinarySearchFunc(part, want, byDigest)
	for ; i < len(part) && part[i].digest == want.digest; i++ {
		if part[i].seq != taken {
			part[i].seq = taken
			return true
		}
	}
	return false
}

// firstLeft returns the lowest seq of the rows that were not taken, or else taken.
func (s *rowSet) firstLeft() int64 {
	first := int64(taken)
	for _, part := range s.parts {
		for _, row := range part {
			if row.seq != taken && (first == taken || row.seq < first) {
				first = row.seq
			}
		}
	}
	return first
}

// checkRows checks that both decision files hold exactly the chosen rows, in order.
func (p *Pack) checkRows(chosen *rowSet) error {
	chosen.sort()
	return p.read(SheetFile, func(r io.Reader) error {
		csv := sheetChecker{r: bufio.NewReader(r)}
		columns := sheet.CallColumns()[:SheetWidth]
		csv.expect(sheet.CSVHeader(columns), "the header")
		var previous approval.Call
		err := p.eachLine(CallsFile, func(text []byte) error {
			var call approval.Call
			if err := json.Unmarshal(text, &call); err != nil {
				return err
			}
			if !chosen.take(text) {
				return fmt.Errorf("the row of call %q is not what the events hold, or does not belong here", call.ID)
			}
			if cmp.Or(call.RequestedAt.Compare(previous.RequestedAt), cmp.Compare(call.ID, previous.ID)) < 0 {
				return fmt.Errorf("the row of call %q is out of order", call.ID)
			}
			previous = call
			csv.expect(sheet.CSVRow(columns, sheet.CallRow(call)[:len(columns)]), "the row of call "+call.ID)
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", CallsFile, err)
		}
		if seq := chosen.firstLeft(); seq != taken {
			return fmt.Errorf("%s: there is no row for the call in the event with seq %d", CallsFile, seq)
		}
		return csv.finish()
	})
}

// sheetChecker compares the CSV with what it must be. It holds its first fault
// back, since a fault of the rows that it is compared with is the likelier cause.
type sheetChecker struct {
	r     *bufio.Reader
	fault error
}

func (c *sheetChecker) expect(want []byte, what string) {
	if c.fault != nil {
		return
	}
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.r, got); err != nil {
		c.fault = fmt.Errorf("%s: %s cannot be read: %w", SheetFile, what, err)
	} else if !bytes.Equal(got, want) {
		c.fault = fmt.Errorf("%s: %s is not what the events hold", SheetFile, what)
	}
}

func (c *sheetChecker) finish() error {
	if c.fault != nil {
		return c.fault
	}
	switch _, err := c.r.ReadByte(); {
	case err == nil:
		return fmt.Errorf("%s: it goes on after the last row that the events hold", SheetFile)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("%s: %w", SheetFile, err)
	}
	return nil
}
