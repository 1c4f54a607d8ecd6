package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit/sheet"
	"countersign/internal/store"
	"countersign/internal/turn"
)

// incomplete ends a text export that failed midway. It is neither JSON nor, with
// its open quote, CSV, so programs stop at it and people can read it.
const incomplete = "\n\"EXPORT INCOMPLETE: it failed before this point. Do not rely on this file.\n"

// Export writes the calls that the filter chooses, and logs that it did. It
// writes nothing if it refuses. If it fails later, what it wrote cannot be read
// as a whole file; an HTTP handler should then abort its response as well.
func (l *Log) Export(ctx context.Context, by approval.Actor, format Format, filter Filter, w io.Writer) error {
	return l.ExportWithProgress(ctx, by, format, filter, w, nil)
}

// ExportWithProgress is Export, and counts the rows and events as they are written.
func (l *Log) ExportWithProgress(ctx context.Context, by approval.Actor, format Format, filter Filter, w io.Writer, progress Progress) error {
	versions, err := l.Versions(ctx, by)
	if err != nil {
		return err
	}
	if err := format.Takes(filter); err != nil {
		return err
	}
	if filter, err = l.spelled(ctx, versions, filter); err != nil {
		return err
	}
	if err := turn.ReserveBulk(ctx); err != nil {
		return err
	}
	e, err := l.beginExport(ctx, by, format, filter, progress)
	if err != nil {
		return err
	}
	sent := &countingWriter{w: w}
	out := bufio.NewWriterSize(sent, 64<<10)
	if err = e.write(ctx, out); err == nil {
		return out.Flush()
	}
	if sent.n > 0 && !format.Binary() {
		_, markErr := out.WriteString(incomplete)
		err = errors.Join(err, markErr, out.Flush())
	}
	return err
}

// export is one export at work.
type export struct {
	rows
	log    *Log
	format Format
	by     string
	at     time.Time
}

// exported is the Data of a log.exported event.
type exported struct {
	Format  Format `json:"format"`
	Filters Filter `json:"filters"`
}

func (l *Log) beginExport(ctx context.Context, by approval.Actor, format Format, filter Filter, progress Progress) (*export, error) {
	e := &export{log: l, format: format, by: by.Email}
	e.rows = rows{db: l.db, filter: filter, erasures: erasures{log: l}, tick: progress.counter()}
	logged, err := l.loggable(ctx, filter)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(exported{format, logged})
	if err != nil {
		return nil, err
	}
	detail := fmt.Sprintf("Exported %s: %s.", format, Describe(logged))
	err = l.db.Tx(ctx, func(tx *store.Tx) error {
		e.at = tx.Now
		_, err := tx.Log(approval.Event{Type: approval.EventExported, Actor: by.Email, Detail: detail, Data: data})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("log the export: %w", err)
	}
	e.snapshot, err = l.db.Snapshot(ctx)
	return e, err
}

// loggable leaves out a reviewer who has no account. They reviewed nothing, and may be a customer who was erased.
func (l *Log) loggable(ctx context.Context, f Filter) (Filter, error) {
	if f.Reviewer == "" {
		return f, nil
	}
	known, err := l.hasAccount(ctx, f.Reviewer)
	if !known {
		f.Reviewer = "(no account)"
	}
	return f, err
}

func (e *export) write(ctx context.Context, w io.Writer) error {
	switch e.format {
	case CSV:
		return writeSpelledCSV(ctx, w, sheet.CallColumns(), e.cells)
	case JSONL:
		return e.texts(ctx, func(text []byte) error { return writeLine(w, text) })
	case XLSX:
		return sheet.WriteXLSX(w, sheet.CallColumns(), sheet.MaxRows, func(visit func([]string) error) error { return e.cells(ctx, visit) })
	case Pack:
		return e.writePack(ctx, w)
	case Access:
		return writeSpelledCSV(ctx, w, accessColumns(), e.accessCells)
	}
	return fmt.Errorf("no such format: %q", e.format)
}

func writeLine(w io.Writer, text []byte) error {
	_, err := w.Write(append(text, '\n'))
	return err
}

func writeCSV(ctx context.Context, w io.Writer, columns []sheet.Column, each func(context.Context, func([]string) error) error) error {
	if _, err := w.Write(sheet.CSVHeader(columns)); err != nil {
		return err
	}
	return each(ctx, func(cells []string) error {
		_, err := w.Write(sheet.CSVRow(columns, cells))
		return err
	})
}

// writeSpelledCSV is writeCSV with sheet.KeepSpelling. A pack's CSV goes without that, since its format is fixed.
func writeSpelledCSV(ctx context.Context, w io.Writer, columns []sheet.Column, each func(context.Context, func([]string) error) error) error {
	return writeCSV(ctx, w, columns, func(ctx context.Context, visit func([]string) error) error {
		return each(ctx, func(cells []string) error { return visit(sheet.KeepSpelling(columns, cells)) })
	})
}

func accessColumns() []sheet.Column {
	return []sheet.Column{{Name: "at"}, {Name: "event"}, {Name: "actor"}, {Name: "subject"}, {Name: "detail"}, {Name: "data"}, {Name: "event_id"}}
}

func (e *export) accessCells(ctx context.Context, visit func([]string) error) error {
	for record, err := range e.db.AccessRecords(ctx, e.snapshot, e.filter, "") {
		if err != nil {
			return err
		}
		entry, err := entryOf(ctx, record, &e.erasures)
		if err != nil {
			return err
		}
		if entry.Damaged {
			return damaged(record)
		}
		event := cmp.Or(entry.Event, &approval.Event{Type: record.Type, At: record.At, Actor: approval.Erased, Subject: record.CallID})
		cells := []string{sheet.Time(event.At), string(event.Type), event.Actor, event.Subject, event.Detail, string(event.Data), fmt.Sprint(record.ID)}
		if err := visit(cells); err != nil {
			return err
		}
		e.tick()
	}
	return nil
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}
