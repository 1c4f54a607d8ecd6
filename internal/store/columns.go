package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The adapters here serve both as an argument and as a place to scan into, so
// that one list of a record's fields does for reading and writing.

// micros stores a time as microseconds since 1970, and the zero time as NULL.
type micros struct{ t *time.Time }

// at is a time as an argument.
func at(t time.Time) micros { return micros{&t} }

func (m micros) Value() (driver.Value, error) {
	if m.t.IsZero() {
		return nil, nil
	}
	return m.t.UnixMicro(), nil
}

func (m micros) Scan(src any) error {
	var n sql.NullInt64
	if err := n.Scan(src); err != nil || !n.Valid {
		return err
	}
	*m.t = time.UnixMicro(n.Int64).UTC()
	return nil
}

// asJSON stores what v points to as JSON text, and nil as NULL.
type asJSON struct{ v any }

func (j asJSON) Value() (driver.Value, error) {
	text, err := json.Marshal(j.v)
	if err != nil || string(text) == "null" {
		return nil, err
	}
	return string(text), nil
}

func (j asJSON) Scan(src any) error {
	var text sql.Null[[]byte]
	if err := text.Scan(src); err != nil || !text.Valid {
		return err
	}
	return json.Unmarshal(text.V, j.v)
}

// verbatim stores JSON byte for byte, and none as NULL.
type verbatim struct{ raw *json.RawMessage }

func (v verbatim) Value() (driver.Value, error) {
	if len(*v.raw) == 0 {
		return nil, nil
	}
	return strings.ToValidUTF8(string(*v.raw), "\uFFFD"), nil
}

func (v verbatim) Scan(src any) error {
	var text sql.Null[[]byte]
	err := text.Scan(src)
	*v.raw = text.V
	return err
}

// placeholders returns "$from, …" for n arguments.
func placeholders(from, n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = "$" + strconv.Itoa(from+i)
	}
	return strings.Join(marks, ", ")
}

// params collects the arguments of a query that is put together from parts.
type params []any

// add returns the placeholder for v.
func (p *params) add(v any) string {
	*p = append(*p, v)
	return "$" + strconv.Itoa(len(*p))
}

var plainText = regexp.MustCompile(`^[\w.%!-]+$`)

// spell is add for one of very many texts: it writes a plain one into the query.
// The time that SQLite takes to bind parameters grows with their number squared.
func (p *params) spell(text string) string {
	if plainText.MatchString(text) {
		return "'" + text + "'"
	}
	return p.add(text)
}

// row returns "($1, $2, …)" for the values.
func (p *params) row(values ...any) string {
	marks := placeholders(len(*p)+1, len(values))
	*p = append(*p, values...)
	return fmt.Sprintf("(%s)", marks)
}
