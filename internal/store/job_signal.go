package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/riverqueue/river/riverdriver"
)

// signalDriver has River's workers woken in memory, right after the commit
// that gave them a job. River's own ways are a NOTIFY, which makes commits
// wait for each other, and on SQLite a polled table. Jobs from other
// processes are found by polling.
type signalDriver struct {
	riverdriver.Driver[*sql.Tx]
	signal *jobSignal
}

func (signalDriver) SupportsListener() bool     { return true }
func (signalDriver) SupportsListenNotify() bool { return false }

func (d signalDriver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return d.signal
}

// jobSignal is a riverdriver.Listener on a channel of queue names.
type jobSignal struct{ queues chan string }

func newJobSignal() *jobSignal { return &jobSignal{make(chan string, 256)} }

// send never blocks: a full channel has wake-ups enough.
func (s *jobSignal) send(queues []string) {
	for _, queue := range queues {
		select {
		case s.queues <- queue:
		default:
		}
	}
}

func (s *jobSignal) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case queue := <-s.queues:
		return &riverdriver.Notification{Topic: "river_insert", Payload: fmt.Sprintf(`{"queue":%q}`, queue)}, nil
	}
}

func (*jobSignal) Close(context.Context) error            { return nil }
func (*jobSignal) Connect(context.Context) error          { return nil }
func (*jobSignal) Listen(context.Context, string) error   { return nil }
func (*jobSignal) Ping(context.Context) error             { return nil }
func (*jobSignal) Schema() string                         { return "" }
func (*jobSignal) SetAfterConnectExec(string)             {}
func (*jobSignal) Unlisten(context.Context, string) error { return nil }
