package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"countersign/internal/audit"
)

// progress counts records on standard error if that is a terminal. done clears the line.
func (in *invocation) progress(verb string) (progress audit.Progress, done func()) {
	if !isTerminal(in.stderr) {
		return nil, func() {}
	}
	shown := time.Now()
	return func(records int64) {
		if time.Since(shown) > 200*time.Millisecond {
			shown = time.Now()
			fmt.Fprintf(in.stderr, "\r%s %d records…", verb, records)
		}
	}, func() { fmt.Fprint(in.stderr, "\r\x1b[K") }
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// table prints rows in aligned columns.
func (in *invocation) table(rows [][]string) error {
	w := tabwriter.NewWriter(in.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

// done says what a command did, unless it failed.
func (in *invocation) done(err error, format string, args ...any) error {
	if err == nil {
		fmt.Fprintf(in.stdout, format+"\n", args...)
	}
	return err
}
