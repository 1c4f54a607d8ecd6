package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/riverqueue/river/riverdriver"

	"countersign/internal/store"
)

// driver has River's workers woken in memory, right after the commit that gave
// them a job. River's own ways are a NOTIFY, which makes commits wait for each
// other, and on SQLite a polled table. Jobs from other processes are found by polling.
type driver struct {
	riverdriver.Driver[*sql.Tx]
	queue *Queue
}

func (driver) SupportsListener() bool     { return true }
func (driver) SupportsListenNotify() bool { return false }

func (d driver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return d.queue.signal
}

func (d driver) GetExecutor() riverdriver.Executor { return executor{d.Driver.GetExecutor(), d.queue} }

// executor runs River's own statements.
type executor struct {
	riverdriver.Executor
	queue *Queue
}

// JobGetAvailable is the fetch, to which River gives no deadline.
func (e executor) JobGetAvailable(ctx context.Context, params *riverdriver.JobGetAvailableParams) (*riverdriver.JobGetAvailableResult, error) {
	activity := e.queue.activity
	if params.Queue == queueAtOnce {
		activity.fetched(params.Queue)
		return &riverdriver.JobGetAvailableResult{Jobs: e.queue.handed.take(params.MaxToLock)}, nil
	}
	if activity.paused.Load() && params.Queue != QueueDeadlines {
		activity.fetched(params.Queue)
		return &riverdriver.JobGetAvailableResult{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.queue.db.Patience()/2)
	defer cancel()
	result, err := e.Executor.JobGetAvailable(ctx, params)
	if err == nil {
		activity.fetched(params.Queue)
	}
	return result, err
}

// IndexReindex runs once a day, and may take as long as River allows it.
func (e executor) IndexReindex(ctx context.Context, params *riverdriver.IndexReindexParams) error {
	return e.Executor.IndexReindex(store.AllowLong(ctx), params)
}

// clock gives River the database's time.
type clock struct{ db *store.DB }

func (c clock) Now() time.Time       { return c.db.QueueTime() }
func (c clock) NowOrNil() *time.Time { return new(c.Now()) }

// signal is a riverdriver.Listener on a channel of queue names.
type signal struct{ queues chan string }

func newSignal() *signal { return &signal{make(chan string, 256)} }

// send never blocks: a full channel has wake-ups enough.
func (s *signal) send(queues ...string) {
	for _, queue := range queues {
		select {
		case s.queues <- queue:
		default:
		}
	}
}

func (s *signal) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case queue := <-s.queues:
		return &riverdriver.Notification{Topic: "river_insert", Payload: fmt.Sprintf(`{"queue":%q}`, queue)}, nil
	}
}

func (*signal) Close(context.Context) error            { return nil }
func (*signal) Connect(context.Context) error          { return nil }
func (*signal) Listen(context.Context, string) error   { return nil }
func (*signal) Ping(context.Context) error             { return nil }
func (*signal) Schema() string                         { return "" }
func (*signal) SetAfterConnectExec(string)             {}
func (*signal) Unlisten(context.Context, string) error { return nil }
