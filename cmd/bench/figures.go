package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"countersign/internal/apptest/program"
)

func report[S ~string](subject S, format string, args ...any) {
	fmt.Printf("  %-24s %s\n", subject, fmt.Sprintf(format, args...))
}

func percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// peakMemory returns the most that the process has had resident, in MB.
func peakMemory(s *program.Server) (uint64, error) {
	proc, err := procfs.NewProc(s.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return status.VmHWM / 1e6, err
}

// cpuDuring returns the processor time that the process used while work ran.
func cpuDuring(s *program.Server, work func() error) (time.Duration, error) {
	proc, err := procfs.NewProc(s.Process.Pid)
	if err != nil {
		return 0, err
	}
	before, beforeErr := proc.Stat()
	err = work()
	after, afterErr := proc.Stat()
	return time.Duration((after.CPUTime() - before.CPUTime()) * float64(time.Second)), errors.Join(beforeErr, err, afterErr)
}
