package store_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/store"
)

// tallies is a database with calls in totals. It changes them in plain SQL, as an older server would.
type tallies struct {
	*testing.T
	*rand.Rand
	db    *store.DB
	raw   *sql.DB
	calls []approval.Call
}

func newTallies(t *testing.T, d dbtest.Database) *tallies {
	return &tallies{T: t, Rand: rand.New(rand.NewPCG(7, 7)), db: d.Open(t), raw: d.Raw(t)}
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func anHourAgo() time.Time { return time.Now().Add(-time.Hour).Truncate(time.Hour) }

// moment returns one at which many calls are, or one among calls that are dense or sparse.
func (s *tallies) moment(around time.Time) time.Time {
	return around.Add(time.Duration(s.Int64N(oneOf[int64](s.Rand, 2, 300, 1e6, 1e9))) * oneOf(s.Rand, time.Microsecond, -time.Microsecond))
}

func (s *tallies) add(n int, when func() time.Time) {
	added := make([]approval.Call, n)
	for i := range added {
		added[i] = approval.Call{
			ID: fmt.Sprintf("call_%016x", s.Uint64()), Tool: "refund", RequestedAt: when(), Arguments: "{}", Attempts: 1,
			Verdict: approval.VerdictAllow, Decision: approval.Allowed, Outcome: approval.Succeeded,
			Amount: oneOf[approval.Amount](s.Rand, "", "-5", "0.1", "0.20", "1e30", "7e-25", "9223372036854775807", "12"),
			Team:   oneOf(s.Rand, "", "eu", `"ü" \`, fmt.Sprint(s.IntN(40))), Currency: oneOf(s.Rand, "", "EUR", "JPY"),
		}
	}
	require.NoError(s, s.db.Tx(s.Context(), func(tx *store.Tx) error {
		for _, c := range added {
			if err := tx.InsertCall(s.Context(), c); err != nil {
				return err
			}
			if err := tx.AddToTotal(s.Context(), c, store.Filing{}, "key", c.RequestedAt); err != nil {
				return err
			}
		}
		return nil
	}))
	s.calls = append(s.calls, added...)
}

func (s *tallies) exec(query string, args ...any) {
	_, err := s.raw.Exec(query, args...)
	require.NoError(s, err)
}

func (s *tallies) keptSums() (n int) {
	require.NoError(s, s.raw.QueryRow(`SELECT count(*) FROM tally_sums`).Scan(&n))
	return n
}

// walk is the plain way to a total.
func (s *tallies) walk(w store.Window) (sum approval.Sum) {
	rows, err := s.raw.Query(`
		SELECT c.id, c.team, c.currency, t.amount FROM tallies t JOIN calls c ON c.id = t.call_id
		WHERE t.key = $1 AND t.judged_at > $2 AND (t.judged_at, t.call_id) < ($3, $4) AND c.id <> $4
			AND outcome IN ('waiting', 'running', 'accepted', 'succeeded', 'unknown')
		ORDER BY t.judged_at DESC, t.call_id DESC`, w.Key, w.Since.UnixMicro(), w.Until.UnixMicro(), w.Call)
	require.NoError(s, err)
	defer rows.Close()
	for rows.Next() {
		var c approval.Call
		require.NoError(s, rows.Scan(&c.ID, &c.Team, &c.Currency, &c.Amount))
		sum.AddCall(c.ID, c.Team, c.Currency, c.Amount)
	}
	require.NoError(s, rows.Err())
	return sum
}

func (s *tallies) requireAsWalked(w store.Window) {
	s.Helper()
	var sum approval.Sum
	require.NoError(s, s.db.Tx(s.Context(), func(tx *store.Tx) (err error) {
		sum, err = tx.SumOfTotal(s.Context(), w)
		return err
	}))
	walked := s.walk(w)
	require.Equal(s, fmt.Sprint(walked.Shares), fmt.Sprint(sum.Shares), "%+v", w)
	require.Equal(s, walked.Latest, sum.Latest, "%+v", w)
}

func allTime() store.Window {
	return store.Window{Tool: "refund", Key: "key", Since: time.Unix(0, 0), Until: time.Now().AddDate(100, 0, 0), Call: "call_new"}
}

func TestATotalFromKeptSumsEqualsThePlainWalk(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		s, around := newTallies(t, d), anHourAgo()
		moment := func() time.Time { return s.moment(around) }
		s.add(600, moment)
		for range 200 {
			switch id := oneOf(s.Rand, s.calls...).ID; s.IntN(9) {
			case 0:
				s.add(3, moment)
			case 1, 2:
				s.exec(`UPDATE calls SET outcome = $2 WHERE id = $1`, id, oneOf(s.Rand, "failed", "unknown"))
			case 3:
				s.exec(`UPDATE calls SET outcome = 'not_run', attempts = 0 WHERE id = $1`, id)
				s.requireAsWalked(allTime())
				s.exec(`UPDATE calls SET outcome = $2, attempts = 1 WHERE id = $1`, id, oneOf(s.Rand, "running", "accepted", "succeeded"))
			case 4:
				s.exec(`UPDATE calls SET `+oneOf(s.Rand, "team", "currency")+` = 'other' WHERE id = $1`, id)
			case 5:
				s.exec(`UPDATE tallies SET amount = '3.33', key = $2 WHERE call_id = $1`, id, oneOf(s.Rand, "key", "another"))
			case 6:
				s.exec(`UPDATE tallies SET judged_at = $2 WHERE call_id = $1`, id, moment().UnixMicro())
			case 7:
				s.exec(`DELETE FROM tallies WHERE call_id = $1`, id)
			}
			w, judged := allTime(), oneOf(s.Rand, s.calls...)
			w.Since = oneOf(s.Rand, w.Since, moment(), oneOf(s.Rand, s.calls...).RequestedAt)
			w.Until, w.Call = oneOf(s.Rand, w.Until, moment(), judged.RequestedAt), oneOf(s.Rand, w.Call, judged.ID)
			s.requireAsWalked(w)
		}
		// Older servers could file a call twice under one key.
		s.exec(`INSERT INTO tallies (call_id, per, key, judged_at, amount) SELECT call_id, 'again', key, judged_at, amount FROM tallies`)
		w := allTime()
		s.requireAsWalked(w)
		w.Call = s.walk(w).Latest[40].ID
		s.requireAsWalked(w)
		require.Greater(t, s.keptSums(), 10)
		s.exec(`DELETE FROM tallies`)
		require.Zero(t, s.keptSums(), "an erasure leaves no sum")
	})
}

func TestATotalReadsOnlyTheCallsAtItsEdges(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, d dbtest.Database) {
		s, at := newTallies(t, d), anHourAgo()
		s.add(600, func() time.Time { at = at.Add(time.Millisecond); return at })
		s.requireAsWalked(allTime())
		w := allTime()
		w.Since, w.Until = s.calls[50].RequestedAt, s.calls[550].RequestedAt
		walked := s.walk(w)
		// No trigger sees this, so only the kept sums still know of these calls.
		s.exec(`DELETE FROM calls WHERE requested_at BETWEEN $1 AND $2`, s.calls[120].RequestedAt.UnixMicro(), s.calls[480].RequestedAt.UnixMicro())
		require.NoError(t, s.db.Tx(t.Context(), func(tx *store.Tx) error {
			sum, err := tx.SumOfTotal(t.Context(), w)
			require.Equal(t, fmt.Sprint(walked.Shares), fmt.Sprint(sum.Shares))
			return err
		}))
	})
}

func TestNoSumIsKeptPastAChangeThatIsNotCommitted(t *testing.T) {
	t.Parallel()
	s, at := newTallies(t, dbtest.Postgres(t)), anHourAgo()
	s.add(100, func() time.Time { at = at.Add(time.Millisecond); return at })
	c := s.calls[50]
	begin := func(query string, args ...any) *sql.Tx {
		tx, err := s.raw.Begin()
		require.NoError(t, err)
		_, err = tx.Exec(query, args...)
		require.NoError(t, err)
		return tx
	}
	readAround := func(change *sql.Tx) {
		s.requireAsWalked(allTime())
		require.NoError(t, change.Commit())
		s.requireAsWalked(allTime())
		require.NotZero(t, s.keptSums())
	}
	readAround(begin(`UPDATE calls SET outcome = 'failed' WHERE id = $1`, c.ID))
	s.exec(`DELETE FROM tally_sums`)
	readAround(begin(`DELETE FROM tallies WHERE call_id = $1`, s.calls[51].ID))

	// The call counts again while a new total takes it in, and neither change sees the other.
	s.exec(`DELETE FROM tallies WHERE call_id = $1`, c.ID)
	corrected := begin(`UPDATE calls SET outcome = 'succeeded' WHERE id = $1`, c.ID)
	s.exec(`INSERT INTO tallies (call_id, per, key, judged_at, amount) VALUES ($1, '', 'key', $2, '1')`, c.ID, c.RequestedAt.UnixMicro())
	readAround(corrected)
}

func TestAChangeWaitsForSumsThatAreNotCommitted(t *testing.T) {
	t.Parallel()
	s, at := newTallies(t, dbtest.Postgres(t)), anHourAgo()
	s.add(100, func() time.Time { at = at.Add(time.Millisecond); return at })
	changed := make(chan error)
	require.NoError(t, s.db.Tx(t.Context(), func(tx *store.Tx) error {
		_, err := tx.SumOfTotal(t.Context(), allTime())
		go func() {
			_, err := s.raw.Exec(`UPDATE tallies SET amount = '1000' WHERE call_id = $1`, s.calls[50].ID)
			changed <- err
		}()
		apptest.Eventually(t, "the change waits", func() (waits bool) {
			require.NoError(t, s.raw.QueryRow(`
				SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`).Scan(&waits))
			return waits
		})
		return err
	}))
	require.NoError(t, <-changed)
	s.requireAsWalked(allTime())
}
