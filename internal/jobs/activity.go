package jobs

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river/rivertype"
)

// activity is what this process's workers are doing.
type activity struct {
	paused atomic.Bool

	mu      sync.Mutex
	queues  map[string]*queueActivity
	running map[*rivertype.JobRow]struct{}
}

type queueActivity struct {
	free      int       // workers
	fetchedAt time.Time // or when it last had no need to
}

func newActivity() *activity {
	return &activity{queues: map[string]*queueActivity{}, running: map[*rivertype.JobRow]struct{}{}}
}

// add reports whether the queue is new.
func (a *activity) add(queue string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.queues[queue] != nil {
		return false
	}
	a.queues[queue] = &queueActivity{workersOf(queue), time.Now()}
	return true
}

func (a *activity) remove(queue string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.queues, queue)
}

func (a *activity) queueNames() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.queues))
}

func (a *activity) fetched(queue string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queues[queue].fetchedAt = time.Now()
}

func (a *activity) free(queue string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.queues[queue] == nil {
		return 0
	}
	return a.queues[queue].free
}

func (a *activity) begin(job *rivertype.JobRow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running[job] = struct{}{}
	a.queues[job.Queue].free--
}

func (a *activity) end(job *rivertype.JobRow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, job)
	queue := a.queues[job.Queue]
	if queue.free == 0 {
		queue.fetchedAt = time.Now()
	}
	queue.free++
}

func (a *activity) runningIDs() []int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	ids := make([]int64, 0, len(a.running))
	for job := range a.running {
		ids = append(ids, job.ID)
	}
	return ids
}

// Stall returns how long a queue has had free workers and failed to look for
// jobs; normally under a second. A queue whose workers are all busy with slow
// tools is not stalled, nor is one that is paused.
func (q *Queue) Stall() time.Duration {
	q.activity.mu.Lock()
	defer q.activity.mu.Unlock()
	var longest time.Duration
	for _, queue := range q.activity.queues {
		if queue.free > 0 {
			longest = max(longest, time.Since(queue.fetchedAt))
		}
	}
	return longest
}
