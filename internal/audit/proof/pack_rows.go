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
	mac  hash.Hash
	rows []expected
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

func (s *rowSet) add(text []byte, seq int64) { s.rows = append(s.rows, expected{s.digest(text), seq}) }

func (s *rowSet) count() int64 { return int64(len(s.rows)) }

func byDigest(a, b expected) int { return cmp.Compare(a.digest, b.digest) }

// take reports whether the sorted set has the row, and has not given it before.
func (s *rowSet) take(text []byte) bool {
	want := expected{digest: s.digest(text)}
	i, _ := slices.BinarySearchFunc(s.rows, want, byDigest)
	for ; i < len(s.rows) && s.rows[i].digest == want.digest; i++ {
		if s.rows[i].seq != taken {
			s.rows[i].seq = taken
			return true
		}
	}
	return false
}

// checkRows checks that both decision files hold exactly the chosen rows, in order.
func (p *pack) checkRows(chosen *rowSet) error {
	slices.SortFunc(chosen.rows, byDigest)
	return p.read(SheetFile, func(r io.Reader) error {
		csv := sheetChecker{r: bufio.NewReader(r)}
		columns := sheet.CallColumns()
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
			csv.expect(sheet.CSVRow(columns, sheet.CallRow(call)), "the row of call "+call.ID)
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", CallsFile, err)
		}
		if left := slices.IndexFunc(chosen.rows, func(e expected) bool { return e.seq != taken }); left >= 0 {
			return fmt.Errorf("%s: there is no row for the call in the event with seq %d", CallsFile, chosen.rows[left].seq)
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
