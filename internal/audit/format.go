package audit

import (
	"slices"
	"strings"
	"time"
)

// Format is a kind of export.
type Format string

// The formats.
const (
	CSV    Format = "csv"
	JSONL  Format = "jsonl"
	XLSX   Format = "xlsx"
	Access Format = "access"
	Pack   Format = "pack"
)

// Formats lists every format.
func Formats() []Format { return []Format{CSV, JSONL, XLSX, Access, Pack} }

// ParseFormat reads a format's name.
func ParseFormat(text string) (Format, error) {
	f := Format(strings.ToLower(strings.TrimSpace(text)))
	if f == "" {
		return "", badField("format", "Choose a format: %s.", join(Formats()))
	}
	if !slices.Contains(Formats(), f) {
		return "", badField("format", "%.40q is not a format. Use one of: %s.", text, join(Formats()))
	}
	return f, nil
}

// ContentType returns the media type of an export.
func (f Format) ContentType() string {
	switch f {
	case JSONL:
		return "application/x-ndjson"
	case XLSX:
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	case Pack:
		return "application/zip"
	default:
		return "text/csv; charset=utf-8"
	}
}

// FileName returns a name for an export, such as
// "countersign-decisions-from-2026-01-01.csv". It is safe in a header.
func (f Format) FileName(filter Filter) string {
	name, extension := "decisions", string(f)
	switch f {
	case Access:
		name, extension = "access", "csv"
	case Pack:
		name, extension = "pack", "zip"
	}
	if !filter.From.IsZero() {
		name += "-from-" + filter.From.Format(time.DateOnly)
	}
	if !filter.To.IsZero() {
		name += "-to-" + filter.To.Format(time.DateOnly)
	}
	return "countersign-" + name + "." + extension
}

// Binary reports whether the export is unfit for a terminal.
func (f Format) Binary() bool { return f == XLSX || f == Pack }

// Takes refuses a filter that does not apply to the format.
func (f Format) Takes(filter Filter) error {
	if f == Access && filter.Narrows() {
		return badField("format", "The access log is not about calls, so only from and to can narrow it.")
	}
	return nil
}
