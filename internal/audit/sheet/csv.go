package sheet

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// CSVHeader returns the start of a CSV file. The byte order mark tells Excel that it is UTF-8.
func CSVHeader(columns []Column) []byte {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return []byte("\uFEFF" + strings.Join(names, ",") + "\r\n")
}

// CSVRow returns one row. Unlike encoding/csv, it quotes a cell that has a
// semicolon, tab or space, at which spreadsheets may also be set to split.
func CSVRow(columns []Column, cells []string) []byte {
	row := make([]byte, 0, 1024)
	for i, cell := range cells {
		if i > 0 {
			row = append(row, ',')
		}
		cell = fit(cell)
		if misread(cell) && (!columns[i].Number || !exact(cell)) {
			cell = "'" + cell
		}
		if strings.ContainsAny(cell, ",;\"\t\r\n ") {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		row = append(row, cell...)
	}
	return append(row, "\r\n"...)
}

var numeric = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// misread reports whether a spreadsheet would take the cell for a formula, or
// for a number whose digits it then changes.
func misread(cell string) bool {
	text := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return startsWithAny(cell, "\t\r\n") || startsWithAny(text, "=+-@＝＋－＠") || numeric.MatchString(text) && !exact(text)
}

var (
	anyNumber   = regexp.MustCompile(`^([0-9]+(,[0-9]{3})*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$`)
	plainNumber = regexp.MustCompile(`^[0-9]+(\.[0-9]*[1-9])?$`)
)

// KeepSpelling puts an apostrophe before each text that CSVRow lets pass and a spreadsheet would
// respell as a number, such as 1.10 or 1,000. It is not for a pack, whose cells released verifiers compare.
func KeepSpelling(columns []Column, cells []string) []string {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if !columns[i].Number && anyNumber.MatchString(strings.TrimSpace(cell)) && !plainNumber.MatchString(cell) && !misread(cell) {
			cells[i] = "'" + cell
		}
	}
	return cells
}

func startsWithAny(text, chars string) bool {
	for _, first := range text {
		return strings.ContainsRune(chars, first)
	}
	return false
}
